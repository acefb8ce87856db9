_target_: polrr.models.Yang
label: Yang et al.
threshold: 0.033  # gradients of the gamma-coded image up to this size are removed
