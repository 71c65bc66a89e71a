# Advantage actor-critic
defaults: [_actor_critic, _self_]

base: a2c
agent: rlrun.algos.policy_gradient.a2c:A2C
num_envs: 16
rollout_steps: 5
lr: 7e-4
value_weight: 0.5
shared_layers: false
entropy_weight: 0.01
normalize_advantages: false
init_log_std: -0.5
