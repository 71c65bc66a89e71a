algo:
  num_envs: 8
  rollout_steps: 256
