algo:
  lr: 1e-3
  batch_size: 64
  loss: squared
  value:
    hidden: [64, 64]
