algo:
  gamma: 0.9
