# @package _global_
steps: 20k
