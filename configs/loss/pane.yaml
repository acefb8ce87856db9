# For model=stokes: the PSNR of T and of its detail, true colours, the glass, and its own error.
log_mse: {_target_: polrr.losses.LogMSELoss, compare: transmission, weight: 1.0, floor: 5.0e-4}
detail: {_target_: polrr.losses.DetailLoss, compare: transmission, weight: 0.4, floor: 1.0e-4}
tint: {_target_: polrr.losses.TintLoss, compare: transmission, weight: 12.0}
# Only simulation knows where the glass is, and how it faces.
glass: {_target_: polrr.losses.MaskLoss, inputs: [glass, true_glass], optional: true, weight: 0.5}
head_on: {_target_: polrr.losses.MaskLoss, inputs: [head_on, true_head_on], optional: true, weight: 0.2}
calibration:
  _target_: polrr.losses.CalibrationLoss
  inputs: [expected_error, transmission, true_transmission]
  weight: 0.2
