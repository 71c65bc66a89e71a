# DQN with prioritised replay
defaults: [dqn, _self_]

prioritized: true
