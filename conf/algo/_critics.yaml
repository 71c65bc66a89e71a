# What DDPG, TD3 and SAC share.
defaults: [_off_policy, _self_]

replay_size: 1M
batch_size: 256
warmup_steps: 1000
update_period: 1
value_lr: null
max_grad_norm: null
tau: 0.005
twin_critics: true
layer_norm: false
policy:
  hidden: [256, 256]
  activation: relu
value:
  hidden: [256, 256]
  activation: relu
