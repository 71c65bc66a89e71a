algo:
  gamma: 0.9
  lr: 1e-3
