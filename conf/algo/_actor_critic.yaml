# What the policy-gradient algorithms with a critic share.
defaults: [_on_policy, _self_]

gae_lambda: 0.95
value_clip: null
value:
  hidden: [64, 64]
  activation: tanh
