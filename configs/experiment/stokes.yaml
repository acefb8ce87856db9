# @package _global_
# The first stage of polrr's own model: many small views. stokes_large and stokes_finish follow, and
# docs/model_card.md has the commands. Given data.root, every other step takes its pairs.
defaults:
  - override /model: stokes
  - override /loss: pane
  - override /simulation: everything

simulation:
  masked: 0.12
  glass: {glossy_screens: 0.0}  # The last stage adds them.
data:
  batch_size: 16
  simulated_share: 0.5
  scene_bank: 8192
  view_sides: [64]
  # A stack has a quarter of a mosaic's pixels, and teaches as much about the glass.
  view_forms: [mono_stack, mono_stack, mono_stack, mono_stack, mono_stack, mono_stack,
               stack, stack, stack, stack, stack, stack, stack, mono, mono, colour]
  generated_root: data/simulated_stokes
  generated: {train: 0, val: 48, test: 96, height: 128, width: 128, form: colour}
augment:
  crop: 1024
  flips_and_turns: true
  remix: 0.5
optim:
  lr: 1.0e-3
  muon_lr: 5.0e-3
  betas: [0.9, 0.99]
  weight_decay: 0.02
  clip_norm: 1.0
  warmup_steps: 100
  drop_at_epoch: null
  average: 0.998
trainer:
  max_steps: 9250
  log_every: 100
  validate_every: 4000
  save_every: 250
