# MuJoCo, batched
id: Walker2d-v5
budget: 1M
