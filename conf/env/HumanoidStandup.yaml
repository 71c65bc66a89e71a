# MuJoCo
id: HumanoidStandup-v5
budget: 1M
