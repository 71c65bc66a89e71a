# Classic control, discrete: swing up two links
id: Acrobot-v1
budget: 200k
