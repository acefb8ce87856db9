# @package _global_
# The second stage of polrr's own model: views of full size. Give the first stage's last.pt as init=.
defaults:
  - stokes
  - _self_

seed: 1
simulation:
  scenes: {procedural: 0.65}
  # At this size small panes can be learned, and so can polarized light behind blinds.
  glass: {panes: 0.21, window: 0.2, layered: 0.13, blinds: 0.08, polarized_scene: 0.08, matte_scene: 0.1}
data:
  batch_size: 8
  scene_bank: 4096
  # The larger views teach the network what the fine detail of a full frame is like.
  view_sides: [128, 128, 128, 128, 128, 128, 128, 128, 128, 128, 128, 128, 128, 128, 128, 128, 128, 128, 128, 256]
  view_forms: [mono_stack, mono_stack, mono_stack, mono_stack, stack, stack, stack, stack, stack, mono, mono, colour]
optim:
  lr: 6.0e-4
  muon_lr: 3.0e-3
  warmup_steps: 30
  decay_share: 1.0
  average: 0.999
trainer:
  max_steps: 32000
  validate_every: 4000
