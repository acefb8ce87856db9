# @package _global_
# The second stage of the shipped weights: views of full size. Give the first stage's last.pt as init=.
defaults:
  - stokes
  - _self_

seed: 1
# Light from behind office glazing is often strongly polarized, and broken up by blinds.
simulation:
  glass: {layered: 0.14, blinds: 0.08, polarized_scene: 0.1}
data:
  batch_size: 8
  scene_bank: 3072
  # The larger views teach the network what the fine detail of a full frame is like.
  view_sides: [128, 128, 128, 128, 128, 128, 128, 128, 128, 128, 128, 256]
  view_forms: [mono_stack, mono_stack, mono_stack, stack, stack, stack, stack, mono, mono, colour]
optim:
  lr: 4.0e-4
  muon_lr: 2.0e-3
  warmup_steps: 30
  decay_share: 1.0
  average: null
trainer:
  max_steps: 18000
  validate_every: 3000
