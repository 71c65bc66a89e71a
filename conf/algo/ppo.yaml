# Proximal policy optimisation
defaults: [_actor_critic, _self_]

base: ppo
agent: rlrun.algos.policy_gradient.ppo:PPO
num_envs: 1
rollout_steps: 2048
epochs: 10
minibatch_size: 64
lr: 3e-4
value_lr: null
value_weight: 0.25
shared_layers: false
objective: clip
clip: 0.2
kl_target: 0.01
kl_stop: null
recompute_advantages: false
