# DQN with separate outputs for value and advantage
defaults: [dqn, _self_]

dueling: true
