"""One module a command. Each has a `Config` dataclass and a `main`, which is a `@hydra.main`."""
