algo:
  lr: 1e-3
  rollout_steps: 128
  minibatch_size: 256
