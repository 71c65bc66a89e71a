# Classic control, discrete: balance a pole
id: CartPole-v1
budget: 200k
