"""One module a command. Each has a `Config` dataclass and a `run(config)` function."""
