"""The command line's overrides, with paths and names kept just as they were typed."""

import glob
import os
import re

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString

from polrr.errors import UserError
from polrr.files import natural_key

PATH_KEYS = {
    *("input", "output", "checkpoint", "predictions", "resume", "init", "regions"),
    *(
        "data.root",
        "data.cache_dir",
        "data.generated_root",
        "vgg.weights",
        "vgg.file",
        "reflection",
    ),
    *("simulation.scenes.photographs", "simulation.scenes.captures", "first", "second"),
    *("photographs", "label", "against", "split"),
}
LIST_KEYS = {"keep", "evals"}


def typed_overrides() -> dict[str, str]:
    """The command line's keys and values."""
    pairs = (override.lstrip("+~").partition("=") for override in HydraConfig.get().overrides.task)
    return {key: value for key, _, value in pairs}


def quote_paths(command: str, arguments: list[str]) -> list[str]:
    """Unquoted, Hydra rejects `=`, commas, brackets and accents, and reads 2024_01 as a number."""
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    quoted = []
    for previous, argument in zip(["", *arguments], arguments, strict=False):
        key, equals, value = argument.partition("=")
        if not equals and not argument.startswith(("-", "~")) and not previous.startswith("-"):
            raise UserError(f"{argument!r} has no key. Write key=value, such as input={argument}.")
        bare_key = key.lstrip("+")
        if (command, key) == ("convert", "vgg"):
            # Hydra would take a plain `vgg=` for the config group of that name.
            argument = f"vgg={{file:{_quote(os.path.expanduser(value))}}}"
        elif bare_key in LIST_KEYS:
            items = value if os.path.exists(value) else re.sub(r"^\[(.*)\]$", r"\1", value)
            argument = f"{key}=[{','.join(map(_quote, _several(items)))}]"
        elif bare_key in PATH_KEYS and value != "null":
            values = _several(value) if sweeping and bare_key != "output" else [value]
            argument = f"{key}={','.join(_quote(os.path.expanduser(each)) for each in values)}"
        quoted.append(argument)
    return quoted


def _several(value: str) -> list[str]:
    """A value that is not itself a path lists names, paths or patterns, with commas."""
    if os.path.exists(value):
        return [value]
    patterns = (os.path.expanduser(part.strip()) for part in value.split(",") if part)
    return [
        path
        for pattern in patterns
        for path in sorted(glob.glob(pattern), key=natural_key) or [pattern]
    ]


def _quote(text: str) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        return text  # Already quoted for Hydra.
    return QuotedString(text.replace("${", r"\${"), Quote.single).with_quotes()
