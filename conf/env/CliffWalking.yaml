# Toy text: walk along a cliff; no time limit
id: CliffWalking-v1
budget: 200k
