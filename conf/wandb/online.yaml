# Send curves and scores to wandb while training
defaults: ["off", _self_]
mode: online
