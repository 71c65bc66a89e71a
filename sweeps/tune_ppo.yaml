# For `rlrun tune`: PPO's step size and the shape of its updates
algo: ppo
env: Pendulum
search:
  algo.lr: {low: 3e-5, high: 3e-3, log: true}
  algo.epochs: {low: 3, high: 20}
  algo.minibatch_size: [64, 128, 256]
  algo.gamma: [0.9, 0.95, 0.98, 0.99, 0.995]
  algo.gae_lambda: {low: 0.8, high: 1.0}
