# A first sweep, of about a minute: four algorithms on a short budget
env: CartPole
steps: 30k
seeds: 5
variants:
  PPO: {algo: ppo}
  TRPO: {algo: trpo}
  A2C: {algo: a2c}
  REINFORCE: {algo: reinforce}
report:
  baseline: PPO
  score: auc
