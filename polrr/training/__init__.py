"""The training loop, and what it needs to be distributed, logged and resumed."""
