# MuJoCo, batched
id: InvertedPendulum-v5
budget: 200k
