# Classic control, continuous: the same hill
id: MountainCarContinuous-v0
budget: 200k
