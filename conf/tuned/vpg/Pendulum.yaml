# @package _global_
algo:
  gamma: 0.9
