"""`polrr export`, with this checkout's code and configs even if another polrr is installed."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from polrr.commands.dispatch import main

if __name__ == "__main__":
    main(["export", *sys.argv[1:]])
