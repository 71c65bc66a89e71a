# Stacks of seeds, on every core or GPU of this machine
_target_: rlrun.study.launching.LocalLauncher
