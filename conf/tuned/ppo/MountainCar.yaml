algo:
  num_envs: 16
  rollout_steps: 16
  epochs: 4
  gae_lambda: 0.98
  anneal_lr: false
