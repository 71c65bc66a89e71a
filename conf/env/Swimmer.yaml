# MuJoCo, batched
id: Swimmer-v5
budget: 1M
