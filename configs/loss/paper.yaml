# Eq. 9 on both layers, and Eq. 7 between them. docs/method.md explains the weights.
pixel_t: {_target_: polrr.losses.PixelLoss, compare: transmission, weight: 0.2}
pixel_r: {_target_: polrr.losses.PixelLoss, compare: reflection, weight: 0.2}
feature_t:
  _target_: polrr.losses.FeatureLoss
  compare: transmission
  weight: 0.2
  layers: {conv1_1: 1.0, conv1_2: 0.385, conv2_2: 0.208, conv3_2: 0.27, conv4_2: 0.179, conv5_2: 6.67}
feature_r:
  _target_: polrr.losses.FeatureLoss
  compare: reflection
  weight: 0.2
  layers: ${..feature_t.layers}
pncc:
  _target_: polrr.losses.PNCCLoss
  compare: layers
  weight: 0.02
  layers: {conv2_2: 0.208, conv3_2: 0.27, conv4_2: 0.179}
  scales: 1
