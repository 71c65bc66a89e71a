# Toy text: cross slippery ice
id: FrozenLake-v1
budget: 200k
