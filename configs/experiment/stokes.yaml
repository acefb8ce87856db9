# @package _global_
# The recipe of the shipped weights: simulation alone or, given data.root, in every other step.
defaults:
  - override /model: stokes
  - override /loss: log_mse

data:
  batch_size: 12
  simulated_share: 0.5
  scene_bank: 4096
  # The larger views teach the network what the fine detail of a full frame is like.
  view_sides: [128, 128, 128, 128, 128, 128, 128, 128, 128, 256]
  generated_root: data/simulated_stokes
  generated: {train: 0, val: 96, test: 96, height: 128, width: 128}
simulation:
  glass: {absent: 0.04}
  sensor: {eight_bit: 0.15, noisy: 0.15, binned: 0.4}
augment:
  crop: 1024
  flips_and_turns: true
  remix: 0.5
optim:
  lr: 1.5e-3
  muon_lr: 7.0e-3
  betas: [0.9, 0.99]
  weight_decay: 0.02
  clip_norm: 1.0
  warmup_steps: 50
  drop_at_epoch: null
  decay_share: 0.7
trainer:
  max_steps: 33500
  log_every: 100
  validate_every: 2000
  save_every: 1000
