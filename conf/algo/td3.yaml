# Twin delayed DDPG
defaults: [_critics, _self_]

base: td3
agent: rlrun.algos.continuous.td3:TD3
lr: 1e-3
noise: gaussian
noise_std: 0.1
ou_theta: 0.15
policy_delay: 2
target_noise: 0.2
target_noise_clip: 0.5
