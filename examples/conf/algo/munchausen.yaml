# DQN with the log-policy added to the reward
defaults: [dqn, _self_]

agent: munchausen:Munchausen
temperature: 0.03
bonus_weight: 0.9
bonus_limit: 1.0
batch_size: 64
value:
  hidden: [64, 64]
