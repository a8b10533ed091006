spec_version: 1
name: visual_memory
version: 0.3.0
description: Grid games that test a language model's memory, spatial reasoning and handling of risk.
type: space
runtime: fastapi
app: phantom_gym.server.asgi:app
port: 8000
validation:
  reward:
    # An episode's `score`. Step rewards follow each game's own scale.
    range: [0.0, 1.0]
    oracle_tolerance: 0.0
    floor_margin: 0.1
  resources:
    cpu: 2.0
    memory_mb: 1024
    disk_mb: 2048
    episode_timeout_s: 1800.0
  capabilities:
    verifier:
      kind: reward_channel
  types:
    tags: [games, memory, spatial-reasoning]
