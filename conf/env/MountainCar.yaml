# Classic control, discrete: drive up a hill, with a sparse goal
id: MountainCar-v0
budget: 200k
