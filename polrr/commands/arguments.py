"""Preparing the command line for Hydra, with the help of the command's dataclass.

Hydra's grammar rejects `=`, commas and accents, and reads 2024_01 as a number. So the values of
text keys are quoted here, and paths and labels arrive as they were typed.
"""

import difflib
import glob
import os
import re
from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_origin

from hydra.core.override_parser.types import Quote, QuotedString
from natsort import natsorted

from polrr.commands.config_files import user_folders
from polrr.commands.dispatch import config_folder
from polrr.utils.errors import UserError

FLAGS_WITH_A_VALUE = (
    *("--cfg", "-c", "--package", "-p", "--info", "-i"),
    *("--config-dir", "-cd", "--config-name", "-cn", "--config-path", "-cp"),
)
SWEEP_FLAGS = {"--multirun", "-m", "hydra.mode=MULTIRUN"}
SWEEP_FUNCTION = re.compile(r"(choice|glob|range|shuffle|sort|tag)\(.*\)")
# One of several items with commas between. Quotes and interpolations may hold commas.
ITEM = re.compile(r"""\s*"[^"]*"|\s*'[^']*'|(?:\$\{[^}]*\}|[^,])+""")


def for_hydra(arguments: list[str], schema: type) -> list[str]:
    """The overrides in Hydra's grammar, and then the flags as they are."""
    overrides: list[str] = []
    flags: list[str] = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        is_flag = word.startswith("-") or before in FLAGS_WITH_A_VALUE
        (flags if is_flag else overrides).append(word)
    sweeping = not SWEEP_FLAGS.isdisjoint(arguments)
    folders = [config_folder(), *user_folders(flags)]
    groups = {each.name for folder in folders for each in folder.iterdir() if each.is_dir()}
    return [*(_override(each, schema, groups, sweeping) for each in overrides), *flags]


def _override(word: str, schema: type, groups: set[str], sweeping: bool) -> str:
    name, equals, text = word.partition("=")
    key = name.lstrip("+")
    if word.startswith(("~", "hydra.", "+hydra.", "++hydra.")):
        return word
    if not equals:
        raise UserError(f"{word!r} has no key. Write key=value, such as input={word}.")
    if re.split("[/@]", key)[0] in groups and not text.startswith("{"):
        # Hydra takes null only in a file, so the groups that may be empty have a null.yaml.
        return name + "=" + re.sub(r"(?<![^,])null(?![^,])", "'null'", text)

    kind, is_open = _type_of(key, schema)
    if kind in (str, str | None) and not (sweeping and SWEEP_FUNCTION.fullmatch(text)):
        # A sweep has one `output`, with a folder in it for each job.
        texts = _items(text, expand=True) if sweeping and key != "output" else [text]
        text = ",".join(_quoted(each, schema) for each in texts or [text])
    elif kind == list[str]:
        lists = re.split(r"(?<=\]),(?=\[)", text) if sweeping else [text]
        text = ",".join(_quoted_list(each, schema) for each in lists)
    # A class's argument need not be in the YAML yet. The class itself refuses a mistyped one.
    return f"{'++' if is_open or name != key else ''}{key}={text}"


def _type_of(key: str, schema: Any) -> tuple[Any, bool]:
    """The key's type, and whether it is, or lies in, a mapping that takes any key."""
    kind, is_open = schema, False
    for name in key.split("."):
        if is_dataclass(kind):
            known = {each.name: each.type for each in fields(kind)}
            if name not in known:
                raise unknown_key(key, name, list(known))
            kind = known[name]
        elif get_origin(kind) is dict:
            kind, is_open = get_args(kind)[1], True
        else:  # Inside one value, where Hydra changes only what the YAML holds.
            return Any, False
    return kind, is_open or get_origin(kind) is dict


def unknown_key(key: str, name: str, known: list[str]) -> UserError:
    close = difflib.get_close_matches(name, known, n=1)
    fix = f"Did you mean {close[0]}?" if close else f"The keys there are: {', '.join(known)}."
    return UserError(f"{key} is not a setting. {fix}")


def _quoted(text: str, schema: type) -> str:
    """`${` starts an interpolation only before a resolver, such as `oc.env:`, or before a key."""
    if text == "null":
        return text
    keys = "|".join(each.name for each in fields(schema))
    is_interpolation = re.search(rf"\$\{{([\w.]+:|({keys})\b)", text)
    text = as_typed(text)
    return QuotedString(text if is_interpolation else literal(text), Quote.single).with_quotes()


def _quoted_list(text: str, schema: type) -> str:
    listed = text if os.path.exists(text) else re.sub(r"^\[(.*)\]$", r"\1", text)
    return f"[{','.join(_quoted(each, schema) for each in _items(listed, expand=False))}]"


def _items(text: str, expand: bool) -> list[str]:
    """A text that is not itself a path lists names, paths or patterns, with commas."""
    if os.path.exists(as_typed(text)):
        return [text]
    items = [each.strip() for each in ITEM.findall(text)]
    return [path for each in items for path in matching(each)] if expand else items


def matching(pattern: str) -> list[str]:
    """The paths that match, without Hydra's record of a sweep; or else the pattern itself."""
    paths = [] if os.path.exists(pattern) else glob.glob(as_typed(pattern))
    return natsorted(x for x in paths if os.path.basename(x) != "multirun.yaml") or [pattern]


def as_typed(text: str) -> str:
    """Without the quotes that were meant for Hydra."""
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return os.path.expanduser(text[1:-1] if quoted else text)


def literal(value: Any) -> Any:
    """Escaped, so that a `${` in it is text and not an interpolation."""
    if isinstance(value, dict):
        return {key: literal(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [literal(each) for each in value]
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value
