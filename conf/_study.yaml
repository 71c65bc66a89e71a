# Settings of a whole study, rather than of one of its jobs.
auto_seeds:
  batch: 5
  cap: 30
tune:
  trials: 24
  batch: 4
  seeds: 3
  prune: true
  finalists: 3
  final_seeds: 10
  sampler_seed: 0
