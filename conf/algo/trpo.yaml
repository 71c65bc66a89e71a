# Trust region policy optimisation
defaults: [_actor_critic, _self_]

base: trpo
agent: rlrun.algos.policy_gradient.trpo:TRPO
num_envs: 16
rollout_steps: 64
max_kl: 0.01
final_max_kl: null
cg_steps: 10
cg_damping: 0.1
backtracks: 10
backtrack_ratio: 0.8
init_log_std: -0.5
lr: 1e-3
value_epochs: 20
minibatch_size: null
recompute_advantages: false
