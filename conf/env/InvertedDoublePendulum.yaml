# MuJoCo
id: InvertedDoublePendulum-v5
budget: 500k
