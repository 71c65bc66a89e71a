algo:
  warmup_steps: 10k
