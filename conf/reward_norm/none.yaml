# Rewards as the env gives them
kind: none
clip: null
