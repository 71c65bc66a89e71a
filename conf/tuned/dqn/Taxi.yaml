algo:
  gamma: 0.95
  lr: 2e-3
  exploration_share: 0.3
  target_period: 1000
