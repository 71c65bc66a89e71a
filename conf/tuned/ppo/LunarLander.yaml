algo:
  num_envs: 16
  rollout_steps: 256
  epochs: 4
  minibatch_size: 128
  lr: 1e-3
  gamma: 0.999
  gae_lambda: 0.98
  entropy_weight: 0.01
