# MuJoCo
id: Reacher-v5
budget: 500k
