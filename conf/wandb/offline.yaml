# Write wandb's files on this machine, and send nothing
defaults: ["off", _self_]
mode: offline
