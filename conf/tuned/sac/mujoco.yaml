# @package _global_
algo:
  warmup_steps: 10k
