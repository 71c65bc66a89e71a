# With one-step targets, or once the early falls have left the replay, values drift upwards.
defaults:
  - override /obs_norm: running

algo:
  replay_size: 1M
  n_step: 5
