# The network of Wei et al. 2019, which uses no polarization.
_target_: polrr.models.ERRNet
width: 256
blocks: 13
