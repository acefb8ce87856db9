# @package _global_
# The whole method, with nothing taken away.
