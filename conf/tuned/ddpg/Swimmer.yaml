# A short horizon rewards a single stroke.
algo:
  gamma: 0.9999
