# Rewards are negative, so untried states look best for as long as values fall slowly.
defaults:
  - override /obs_norm: running

algo:
  lr: 2e-3
  replay_size: 10k
  target_period: 500
  exploration_share: 0.05
  final_epsilon: 0.02
