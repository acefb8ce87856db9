# What Hydra and its launchers say of a sweep. Other loggers are left alone.
version: 1
disable_existing_loggers: false
handlers:
  console: {class: logging.StreamHandler, stream: ext://sys.stdout}
root: {}
loggers:
  hydra: {level: INFO, handlers: [console], propagate: false}
  hydra_plugins: {level: INFO, handlers: [console], propagate: false}
