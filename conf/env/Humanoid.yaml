# MuJoCo, batched
id: Humanoid-v5
budget: 1M
