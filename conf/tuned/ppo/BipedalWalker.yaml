algo:
  num_envs: 16
  rollout_steps: 256
  minibatch_size: 128
  gamma: 0.999
  init_log_std: -0.5
