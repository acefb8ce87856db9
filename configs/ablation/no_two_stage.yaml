# @package _global_
# No loss compares R with its truth, and R is not scored.
supervise_reflection: false
