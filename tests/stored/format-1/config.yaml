algo:
  name: ppo
  base: ppo
  agent: rlrun.algos.policy_gradient.ppo:PPO
  num_envs: 1
  gamma: 0.99
  lr: 0.003
  rollout_steps: 64
  anneal_lr: true
  optimizer_eps: 1.0e-05
  max_grad_norm: 0.5
  normalize_advantages: true
  entropy_weight: 0.0
  orthogonal_init: true
  init_log_std: 0.0
  policy:
    hidden: [8]
    activation: tanh
  gae_lambda: 0.95
  value_clip: null
  value:
    hidden: [8]
    activation: tanh
  epochs: 2
  minibatch_size: 64
  objective: clip
  clip: 0.2
  kl_target: 0.01
  kl_stop: null
  recompute_advantages: false
  value_lr: null
  value_weight: 0.25
env:
  id: CartPole-v1
  kwargs: {}
  wrappers: []
  max_episode_steps: null
  reward_scale: 1.0
obs_norm: {kind: running, clip: 10.0}
reward_norm: {kind: return, clip: 10.0}
steps: 12000
eval: {episodes: 2, every: null, max_steps: 10000}
checkpoint: {every_seconds: auto}
device: cpu
seeds: [0, 1]
workers: auto
memory_gb: auto
output_dir: outputs
wandb:
  mode: 'off'
  project: null
  entity: null
  tags: []
overlays: false
