algo:
  loss: squared
  final_epsilon: 0.1
