algo:
  num_envs: 4
  lr: 5e-4
  batch_size: 32
  warmup_steps: 5000
  exploration_share: 0.1
  final_epsilon: 0.01
  target_period: 1000
  value:
    hidden: [128]
