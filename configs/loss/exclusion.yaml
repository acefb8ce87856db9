# For `decompose`: the term that DoubleDIP was released with.
exclusion:
  _target_: polrr.losses.ExclusionLoss
  compare: layers
  gamma_coded: true
  weight: 0.01
  balance: false
