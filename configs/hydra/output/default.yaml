# @package hydra
# Hydra makes no folder of its own. A command writes to `output`, once its config has been checked.
run:
  dir: .
sweep:
  dir: ${either:${output},runs/sweep-${now:%Y%m%d-%H%M%S}}
  subdir: .  # polrr numbers the jobs' folders, so that a sweep can be run again
