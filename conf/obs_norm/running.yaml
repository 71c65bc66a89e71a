# Subtract the running mean and divide by the running deviation
kind: running
clip: 10.0
