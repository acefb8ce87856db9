"""`python -m polrr`, which is also how `torchrun -m polrr train` starts an installed polrr."""

from polrr.commands.dispatch import main

main()
