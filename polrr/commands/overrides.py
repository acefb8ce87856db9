"""Letting paths and names through Hydra's override grammar just as they were typed."""

import glob
import os
import re

from hydra.core.override_parser.types import Quote, QuotedString

from polrr.errors import UserError
from polrr.files import natural_key

PATH_KEYS = {
    *("input", "output", "checkpoint", "predictions", "resume", "init", "regions"),
    *("data.root", "data.cache_dir", "data.generated_root", "vgg.weights", "reflection"),
    *("simulation.scenes.photographs", "simulation.scenes.captures", "first", "second"),
    *("photographs", "label", "against", "split"),
}
NAME_LIST_KEYS = {"keep"}


def quote_paths(command: str, arguments: list[str]) -> list[str]:
    """Unquoted, Hydra rejects `=`, commas, brackets and accents, and reads 2024_01 as a number."""
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    # For the other commands, `vgg` chooses a config file.
    path_keys = PATH_KEYS | {"vgg"} if command == "convert" else PATH_KEYS
    quoted = []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        key, equals, value = argument.partition("=")
        if not equals and not argument.startswith(("-", "~")) and not previous.startswith("-"):
            raise UserError(f"{argument!r} has no key. Write key=value, such as input={argument}.")
        bare_key = key.lstrip("+")
        if bare_key in NAME_LIST_KEYS:
            names = re.sub(r"^\[(.*)\]$", r"\1", value).split(",")
            argument = f"{key}=[{','.join(_quote(name.strip()) for name in names if name)}]"
        elif bare_key in path_keys and value != "null":
            values = _sweep(value) if sweeping and bare_key != "output" else [value]
            argument = f"{key}={','.join(_quote(os.path.expanduser(each)) for each in values)}"
        quoted.append(argument)
    return quoted


def _sweep(value: str) -> list[str]:
    """In a multirun, a value that is not itself a path lists paths or patterns, with commas."""
    if os.path.exists(value):
        return [value]
    patterns = (os.path.expanduser(part) for part in value.split(","))
    return [
        path
        for pattern in patterns
        for path in sorted(glob.glob(pattern), key=natural_key) or [pattern]
    ]


def _quote(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text  # Already quoted for Hydra.
    return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()
