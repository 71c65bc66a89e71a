# Deep deterministic policy gradient: TD3 without its three tricks
defaults: [td3, _self_]

base: ddpg
twin_critics: false
policy_delay: 1
target_noise: 0.0
