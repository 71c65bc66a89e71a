# Box2D, discrete: land between the flags (needs the box2d extra)
id: LunarLander-v3
budget: 1M
