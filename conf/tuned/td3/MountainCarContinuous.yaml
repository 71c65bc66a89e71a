# Only correlated noise builds up the swing that reaches the goal.
algo:
  noise: ou
  noise_std: 0.5
