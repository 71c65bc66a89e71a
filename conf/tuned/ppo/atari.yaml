defaults:
  - override /obs_norm: none
  - override /reward_norm: sign

env:
  budget: 10M
algo:
  num_envs: 8
  rollout_steps: 128
  epochs: 4
  minibatch_size: 256
  lr: 2.5e-4
  clip: 0.1
  entropy_weight: 0.01
  value_weight: 0.5
  shared_layers: true
  policy:
    hidden: [512]
    activation: relu
  value:
    hidden: [512]
    activation: relu
