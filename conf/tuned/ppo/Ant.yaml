# With more noise, the control cost makes falling over the best policy.
algo:
  init_log_std: -1.0
