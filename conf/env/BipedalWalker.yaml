# Box2D, continuous: walk over uneven ground (needs the box2d extra)
id: BipedalWalker-v3
budget: 1M
