# No log file. polrr prints to the terminal itself, above its progress bars.
version: 1
root: null
