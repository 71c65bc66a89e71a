# Soft actor-critic, for continuous or discrete actions
defaults: [_critics, _self_]

base: sac
agent: rlrun.algos.continuous.sac:SAC
lr: 1e-3
temperature: 0.2
learn_temperature: true
target_entropy: null
