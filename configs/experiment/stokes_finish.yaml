# @package _global_
# The last stage of polrr's own model, for two processes. Give the second stage's last.pt as init=.
defaults:
  - stokes_large
  - _self_

seed: 2
simulation:
  # More of the two kinds that the second stage does worst on: head-on glass, and screens.
  glass: {near_normal: 0.27, screens: 0.55, glossy_screens: 0.6}
optim:
  lr: 4.0e-4
  muon_lr: 2.0e-3
trainer:
  max_steps: 6300
