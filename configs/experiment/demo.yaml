# @package _global_
defaults:
  - override /vgg: vgg16

note: |-
  This is the demo: the paper's method at half width, with VGG-16 and a short schedule.
  For the published recipe, run with experiment=paper data.root=YOUR_DATASET.
model:
  width: 16
data:
  batch_size: 2
  generated_root: data/simulated
  generated: {train: 1000, val: 32, test: 64, height: 96, width: 96}
augment:
  crop: 64
  subsample: 0.0
  flips_and_turns: true
  remix: 0.0
optim:
  lr: 1.0e-3
  clip_norm: 1.0
  warmup_steps: 50
  drop_at_epoch: null
  decay_share: 0.5
trainer:
  max_steps: 1500
  validate_every: 500
  save_every: 250
