# MuJoCo
id: Pusher-v5
budget: 1M
