# DQN where the online network picks the next action
defaults: [dqn, _self_]

double: true
