# @package _global_
# The PNCC term is left out.
loss:
  pncc:
    weight: 0
