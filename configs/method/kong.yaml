_target_: polrr.models.Kong
label: Kong, simplified
radius: 5        # of a patch, in pixels
smoothing: 0.05  # of the costs and the angles, as a share of the image's side
