# MuJoCo, batched
id: Hopper-v5
budget: 1M
