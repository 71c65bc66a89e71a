defaults:
  - override /obs_norm: none

algo:
  num_envs: 16
  rollout_steps: 128
  epochs: 4
  minibatch_size: 256
  lr: 2e-3
  entropy_weight: 0.01
  value_weight: 0.5
  shared_layers: true
  policy:
    hidden: [128]
    activation: relu
  value:
    hidden: [128]
    activation: relu
