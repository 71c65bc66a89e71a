# Deep Q-learning
defaults: [_off_policy, _self_]

base: dqn
agent: rlrun.algos.value.dqn:DQN
lr: 6.3e-4
anneal_lr: true
loss: huber
max_grad_norm: 10.0
replay: true
replay_size: 100k
batch_size: 128
warmup_steps: 1000
update_period: 4
exploration_share: 0.15
final_epsilon: 0.05
target_network: true
target_period: 250
tau: 1.0
double: false
dueling: false
prioritized: false
priority_alpha: 0.6
priority_beta: 0.4
value:
  hidden: [256, 256]
  activation: relu
