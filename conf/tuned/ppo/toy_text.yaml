# One-hot observations need no normalising.
defaults:
  - override /obs_norm: none

algo:
  num_envs: 8
  rollout_steps: 128
  epochs: 4
  lr: 1e-3
  entropy_weight: 0.01
