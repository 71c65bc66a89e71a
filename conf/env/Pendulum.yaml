# Classic control, continuous: swing up and hold
id: Pendulum-v1
budget: 100k
