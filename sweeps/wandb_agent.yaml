# For `wandb sweep`, then `wandb agent`: each trial's score is the mean over its seeds
program: rlrun
method: bayes
metric:
  name: score
  goal: maximize
parameters:
  algo.lr:
    distribution: log_uniform_values
    min: 3.0e-5
    max: 3.0e-3
  algo.epochs:
    values: [4, 10, 20]
  algo.kl_stop:
    values: [null, 0.02]
command:
  - ${env}
  - ${program}
  - algo=ppo
  - env=Hopper
  - steps=300k
  - seeds=[100,101,102,103,104]
  - wandb=online
  - ${args_no_hyphens}
