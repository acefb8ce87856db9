"""Running a command under Hydra, and turning a user's mistakes into short messages."""

import importlib
import logging
import os
import re
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from types import ModuleType
from unittest.mock import patch

import hydra
import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigSource
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from tqdm import tqdm

from polrr.commands.dispatch import config_folder
from polrr.commands.overrides import quote_paths
from polrr.commands.schema import checked
from polrr.errors import UserError
from polrr.files import output_folder

INTERRUPTED = 130
PACKAGE_LINE = re.compile(r"^\ufeff? *(# *@package +\S+)", re.MULTILINE)


def launch(name: str, arguments: list[str]) -> None:
    jobs_started = 0

    def job(composed: DictConfig) -> None:
        nonlocal jobs_started
        jobs_started += 1
        with _reporting():
            _run(importlib.import_module(f"polrr.commands.{name}"), composed)

    # Hydra would print its errors itself, some with a traceback.
    os.environ["HYDRA_FULL_ERROR"] = "1"
    with warnings.catch_warnings():
        # Hydra 1.3 needs both, and 1.4, which Python 3.14 needs, deprecates them.
        warnings.filterwarnings("ignore", r"\W*(The version_base|register_new_resolver)")
        main = hydra.main(str(config_folder()), name, version_base="1.3")(job)
        OmegaConf.register_new_resolver("sweep_folder", _sweep_folder, replace=True, use_cache=True)
    # A user's own model or loss is found in the folder that they work in.
    sys.path.append(os.getcwd())
    thread_failures = patch.object(threading, "excepthook", _report_thread_failure)
    with _reporting(), thread_failures, _forgiving_package_lines():
        try:
            with patch.object(sys, "argv", [f"polrr {name}", *quote_paths(name, arguments)]):
                main()
        except (ValueError, yaml.YAMLError) as error:
            if jobs_started:
                raise
            raise UserError(
                f"{error}\nCheck the overrides, and that each config file is YAML in UTF-8."
            ) from error


def _forgiving_package_lines() -> AbstractContextManager[object]:
    """Hydra misses a `# @package` line behind a comment, `---` or a byte order mark."""
    parse = ConfigSource._get_header_dict
    tolerant = staticmethod(lambda text: parse("\n".join(PACKAGE_LINE.findall(text))))
    return patch.object(ConfigSource, "_get_header_dict", tolerant)


def _sweep_folder(output: str | None) -> str:
    return str(output_folder(output, "sweep"))


def _run(command: ModuleType, composed: DictConfig) -> None:
    _log_to_terminal()
    job = HydraConfig.get()
    if job.mode == RunMode.MULTIRUN:
        composed.output = job.runtime.output_dir
    command.run(checked(command.Config, composed))


@contextmanager
def _reporting() -> Iterator[None]:
    """A user's mistake ends in one message. Anything else is a bug, and keeps its traceback."""
    try:
        yield
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
    except (HydraException, OmegaConfBaseException) as error:
        message = str(error).partition("Config search path")[0].partition("To append to")[0]
        sys.exit(f"error: {message.strip()}\nRun with --help to see the keys.")
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _report_thread_failure(failure: threading.ExceptHookArgs) -> None:
    """TensorBoard's thread raises a full disk once more in the main one, which reports it."""
    if not isinstance(failure.exc_value, OSError):
        threading.__excepthook__(failure)


class _AboveProgressBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            tqdm.write(record.getMessage())
            sys.stdout.flush()
        else:
            tqdm.write(f"warning: {record.getMessage()}", sys.stderr)


def _log_to_terminal() -> None:
    logger = logging.getLogger("polrr")
    logger.handlers = [_AboveProgressBars()]
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    logger.propagate = False
