# Eq. 9 on both layers, and Eq. 7 between them. docs/method.md explains the weights.
# `layers` is replaced as a whole: by name=weight, or by names, which then have the weights below.
pixel_t: {_target_: polrr.losses.PixelLoss, compare: transmission, weight: 0.2}
pixel_r: {_target_: polrr.losses.PixelLoss, compare: reflection, weight: 0.2}
feature_t:
  _target_: polrr.losses.FeatureLoss
  compare: transmission
  weight: 0.2
  layers: conv1_1=0.9 conv1_2=0.35 conv2_2=0.18 conv3_2=0.13 conv4_2=0.34 conv5_2=0.85
feature_r:
  _target_: polrr.losses.FeatureLoss
  compare: reflection
  weight: 0.2
  layers: ${..feature_t.layers}
pncc:
  _target_: polrr.losses.PNCCLoss
  compare: layers
  weight: 0.003
  layers: conv2_2=1 conv3_2=1 conv4_2=1
  scales: 1
