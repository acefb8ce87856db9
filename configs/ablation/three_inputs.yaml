# @package _global_
# I4 is replaced by I1 + I3 - I2.
angles: 3
