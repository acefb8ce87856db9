"""What every command shares as a Hydra job: a checked config, a folder, and short errors."""

import functools
import itertools
import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import ConfigKeyError, MissingMandatoryValue, OmegaConfBaseException
from tqdm import tqdm

import polrr
from polrr.checkpoints.origin import without_keys
from polrr.commands.arguments import as_typed, unknown_key
from polrr.utils.errors import UserError, is_mistake
from polrr.utils.files import locked, read_json, write_json
from polrr.utils.hashing import digest
from polrr.utils.memory import fitting_in_memory

log = logging.getLogger(__name__)


def job[Config](
    schema: type[Config], incidental: Sequence[str] = ("output",)
) -> Callable[[Callable[[Config], Any]], Callable[[DictConfig], Any]]:
    """Goes under `@hydra.main`, and gives the command its config as a `schema`.

    A sweep that is run again knows a job by all of its keys but the `incidental` ones.
    """

    def decorate(command: Callable[[Config], Any]) -> Callable[[DictConfig], Any]:
        @functools.wraps(command)
        def run(composed: DictConfig) -> Any:
            # A launcher may run this in a process of its own, so everything is set up here.
            polrr.tune_allocator()
            sys.path.append(os.getcwd())  # For the user's own classes.
            with (
                _logging_to_terminal(),
                _reporting(),
                fitting_in_memory("The work", "Use smaller images or batches"),
            ):
                config: Any = checked(schema, OmegaConf.to_container(composed))
                config.output = _job_folder(config, incidental)
                return command(config)

        return run

    return decorate


def checked[Config](schema: type[Config], values: Any) -> Config:
    """This also catches the typos in an experiment's file, which Hydra lets in."""
    try:
        merged = OmegaConf.merge(OmegaConf.structured(schema), values)
        return cast(Config, OmegaConf.to_object(merged))
    except MissingMandatoryValue as error:
        raise UserError(
            f"{error.full_key}= is required. Run with --help for an example."
        ) from error
    except ConfigKeyError as error:
        if error.full_key in ("experiment", "ablation"):
            raise UserError(
                f"The {error.full_key}'s file needs `# @package _global_` as its first line."
            ) from error
        known = fields(error.object_type) if is_dataclass(error.object_type) else ()
        raise unknown_key(str(error.full_key), str(error.key), [x.name for x in known]) from error
    except OmegaConfBaseException as error:
        message = f"{error.full_key}: {str(error).splitlines()[0].rstrip('.')}."
        raise UserError(next(_faulty_lists(schema, values), message)) from error


def _faulty_lists(schema: Any, values: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """OmegaConf does not say which key holds a faulty tuple, so each is tried alone."""
    for each in fields(schema):
        key, value = prefix + each.name, values.get(each.name)
        if is_dataclass(each.type) and isinstance(value, dict):
            yield from _faulty_lists(each.type, value, f"{key}.")
        elif isinstance(value, list):
            try:
                OmegaConf.merge(OmegaConf.structured(schema), {each.name: value})
            except OmegaConfBaseException:
                yield f"{key}={value} is not valid: expected {each.type}."


def overrides() -> dict[str, str]:
    """This job's part of the command line, by key, in Hydra's own words."""
    words = OmegaConf.to_container(HydraConfig.get().overrides.task)
    return {word.partition("=")[0].lstrip("+~"): word for word in cast(list[str], words)}


def choices() -> dict[str, str | None]:
    """The file that stands for each config group, whether typed or not."""
    chosen = HydraConfig.get().runtime.choices.items()
    return {k: None if x == "null" else x for k, x in chosen if not k.startswith("hydra/")}


def was_typed(key: str) -> bool:
    """Whether the line sets this key, or a section that holds it: `camera=` sets `camera.gamma`."""
    return is_under(key, *overrides())


def is_under(key: str, *parents: str) -> bool:
    return any(key == parent or key.startswith(f"{parent}.") for parent in parents)


def readable(override: str) -> str:
    key, equals, text = override.lstrip("+").partition("=")
    return key + equals + (text.replace("'", "") if text.startswith("[") else as_typed(text))


def in_sweep() -> bool:
    return HydraConfig.get().mode == RunMode.MULTIRUN


def _job_folder(config: Any, incidental: Sequence[str]) -> str | None:
    """Hydra's folder if the user chose it. Otherwise `output` or, in a sweep, a number there."""
    hydra = HydraConfig.get()
    if not in_sweep():
        return config.output or (None if hydra.run.dir == "." else hydra.runtime.output_dir)
    if hydra.sweep.subdir != ".":
        return hydra.runtime.output_dir
    # A job keeps the number that it had when the sweep last ran, whatever its place is now.
    root, identity = Path(hydra.sweep.dir), digest(without_keys(asdict(config), incidental))
    with locked(root):
        record = root / ".jobs.json"
        numbers = read_json(record) if record.exists() else {}
        free = (each for each in itertools.count(hydra.job.num) if each not in numbers.values())
        number = numbers.setdefault(identity, next(free))
        write_json(record, numbers)
    return str(root / str(number))


@contextmanager
def _reporting() -> Iterator[None]:
    """A mistake ends a lone job. A sweep goes on, and Hydra would report only its first failure."""
    try:
        yield
    except Exception as error:
        if in_sweep():
            log.error(f"Job {HydraConfig.get().job.num}: {error}", exc_info=not is_mistake(error))
        elif is_mistake(error):
            sys.exit(f"error: {error}")
        raise


class _Terminal(logging.Handler):
    """News goes to stdout and warnings to stderr, above any progress bar."""

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            tqdm.write(self.format(record), sys.stdout)
        else:
            tqdm.write(f"{record.levelname.lower()}: {self.format(record)}", sys.stderr)


@contextmanager
def _logging_to_terminal() -> Iterator[None]:
    """From rank 0 alone. A `hydra/job_logging` of the user's choice replaces the terminal."""
    is_first = os.environ.get("RANK", "0") == "0"
    logging.getLogger("polrr").setLevel(logging.INFO if is_first else logging.ERROR)
    terminal, root = _Terminal(), logging.getLogger()
    if HydraConfig.get().job_logging["root"] is None:
        root.addHandler(terminal)
    try:
        yield
    finally:
        root.removeHandler(terminal)
