# @package _global_
# Zhang et al. without the adversarial term, retrained on data.root with the paper's schedule.
defaults:
  - override /model: zhang
  - override /loss: zhang

label: Zhang et al., no adversarial term
note: This trains Zhang et al. without its adversarial term.
