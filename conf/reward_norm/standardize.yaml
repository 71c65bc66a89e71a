# Subtract the running mean of the reward and divide by its deviation
kind: standardize
clip: 10.0
