# @package _global_
# Adapts the shipped model to your rig, from as few as eight pairs in data.root.
defaults:
  - override /model: stokes
  - override /loss: pane
  - override /simulation: everything
init: shipped
data:
  batch_size: 4
  # Simulated steps keep the network from learning a few pairs by heart.
  simulated_share: 0.75
  scene_bank: 512
  view_forms: [mono_stack, mono, mono, stack]
augment:
  crop: 384
  subsample: 0.0
  flips_and_turns: true
optim:
  lr: 7.0e-5
  betas: [0.9, 0.99]
  clip_norm: 1.0
  warmup_steps: 20
  drop_at_epoch: null
  decay_share: 0.8
  average: 0.99
trainer:
  max_minutes: 5
  # Only at the start and the end: a validation set this small would pick a step by chance.
  validate_every: 1000000
  save_every: 200
