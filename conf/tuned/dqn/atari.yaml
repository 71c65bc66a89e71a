defaults:
  - override /reward_norm: sign

env:
  budget: 10M
algo:
  lr: 1e-4
  anneal_lr: false
  batch_size: 32
  warmup_steps: 20k
  exploration_share: 0.1
  final_epsilon: 0.01
  target_period: 1000
  value:
    hidden: [512]
