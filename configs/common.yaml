# polrr makes and logs to its own folders, so Hydra is told to do neither. In a multirun, each
# job writes to a numbered folder under `output`.
defaults:
  - override hydra/job_logging: none
  - _self_

hydra:
  run:
    dir: .
  output_subdir: null
  hydra_logging:
    root: {level: WARNING}
    loggers: {hydra: {level: INFO}}
  sweep:
    dir: ${sweep_folder:${output}}
