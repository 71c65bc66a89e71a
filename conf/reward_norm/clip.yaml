# Clip to plus or minus reward_norm.clip
kind: clip
clip: 1.0
