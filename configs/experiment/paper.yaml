# @package _global_
# The recipe of Lei et al. 2020. It needs data.root. Add `--cfg job` to see it with its model and
# loss in full. train.yaml has the same values, as the starting point of the other experiments.
defaults:
  - override /model: two_stage    # two U-Nets of width 32 and depth 5, on VGG's conv1_2
  - override /vgg: vgg19
  - override /loss: paper         # perceptual loss on T and on R, and PNCC between them
  - override /optimizer: adamw    # without weight decay, which makes it Adam

data:
  batch_size: 1
augment:
  crop: 640
  subsample: 0.5                  # half of the crops are subsampled by 2
  flips_and_turns: false
  remix: 0.0
optim:
  lr: 1.0e-4
  betas: [0.9, 0.999]
  weight_decay: 0.0
  drop_at_epoch: 200              # to 1e-5
trainer:
  epochs: 250
