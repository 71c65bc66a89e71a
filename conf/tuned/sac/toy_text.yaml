algo:
  batch_size: 64
  update_period: 4
  policy:
    hidden: [64, 64]
  value:
    hidden: [64, 64]
