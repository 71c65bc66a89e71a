# MuJoCo, batched
id: HalfCheetah-v5
budget: 1M
