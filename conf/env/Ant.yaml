# MuJoCo, batched
id: Ant-v5
budget: 1M
