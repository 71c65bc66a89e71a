# Log nothing to wandb
mode: "off"
project: null
entity: null
tags: []
