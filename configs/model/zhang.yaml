# The network of Zhang et al. 2018, which uses no polarization.
_target_: polrr.models.Zhang
width: 64
