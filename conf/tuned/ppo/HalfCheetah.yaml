# Tianshou's settings.
algo:
  num_envs: 64
  rollout_steps: 32
  recompute_advantages: true
  normalize_advantages: false
  init_log_std: -0.5
