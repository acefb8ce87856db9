# @package _global_
# The published recipe, which is what train.yaml holds. It needs data.root.
