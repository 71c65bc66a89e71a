# REINFORCE on whole episodes, with no critic
defaults: [_on_policy, _self_]

base: reinforce
agent: rlrun.algos.policy_gradient.reinforce:Reinforce
num_envs: 4
rollout_steps: 500
lr: 3e-3
init_log_std: -0.5
