# @package _global_
# ERRNet without the adversarial term, retrained on data.root with the paper's schedule.
defaults:
  - override /model: errnet
  - override /loss: errnet

label: ERRNet, no adversarial term
note: This trains ERRNet without its adversarial term.
