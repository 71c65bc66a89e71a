# Vanilla policy gradient, with a learned baseline
defaults: [_actor_critic, _self_]

base: vpg
agent: rlrun.algos.policy_gradient.vpg:VPG
num_envs: 8
rollout_steps: 128
lr: 3e-3
value_lr: 1e-3
value_epochs: 10
minibatch_size: null
init_log_std: -0.5
