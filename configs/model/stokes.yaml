# polrr's own model: a small U-Net that predicts a per-pixel filter of I, Q and U.
_target_: polrr.models.StokesNet
width: 32
grid: 64  # the network sees the whole view at this many points a side
