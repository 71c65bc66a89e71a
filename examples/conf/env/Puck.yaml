# Bring a sliding puck to rest on the centre spot
entry_point: puck:Puck
kwargs:
  friction: 0.05
max_episode_steps: 100
budget: 30k
