# One-hot observations need no normalising.
defaults:
  - override /obs_norm: none

algo:
  entropy_weight: 0.01
