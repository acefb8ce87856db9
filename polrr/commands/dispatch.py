"""The `polrr` command. It imports nothing heavy until there is work to do."""

import importlib
import io
import sys
from pathlib import Path

import polrr

COMMANDS = (
    *("predict", "train", "eval", "compare"),
    *("diagnose", "prepare", "simulate", "inputs"),
    *("decompose", "figures", "convert", "export", "benchmark"),
)


def config_folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(polrr.__file__).resolve().parent
    return package / "configs" if (package / "configs").is_dir() else package.parent / "configs"


def command_help(name: str) -> str:
    """A command's config file is its help: an opening comment, then each key with its own."""
    text = (config_folder() / f"{name}.yaml").read_text("utf-8-sig")
    opening, _, rest = text.partition("\n\n")
    introduction = "\n".join(line[2:] for line in opening.splitlines())
    keys = rest.replace("  - _self_\n", "")
    return f"{introduction}\n\nKeys and their defaults, from configs/{name}.yaml:\n\n{keys}"


def overview() -> str:
    lines = [f"  {name:<11}{command_help(name).splitlines()[0]}" for name in COMMANDS]
    return "\n".join(["usage: polrr COMMAND [key=value ...] [--help]", "", *lines])


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A path can hold characters that the output's encoding lacks.
            stream.reconfigure(errors="backslashreplace")
    name, *arguments = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if name == "--version":
        print(polrr.__version__)
    elif name in ("-h", "--help"):
        print(overview())
    elif name not in COMMANDS:
        sys.exit(f"error: there is no command {name!r}.\n\n{overview()}")
    elif {"-h", "--help"} & set(arguments):
        print(command_help(name))
    else:
        polrr.tune_allocator()
        importlib.import_module("polrr.commands.launch").launch(name, arguments)
