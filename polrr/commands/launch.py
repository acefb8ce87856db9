"""Starting a command's `@hydra.main`, and shortening what Hydra has to say of a mistake."""

import importlib
import os
import re
import sys
import traceback

from hydra.core.plugins import Plugins
from hydra.errors import HydraException, OverrideParseException
from omegaconf import OmegaConf

from polrr.commands.arguments import for_hydra
from polrr.commands.config_files import SearchPath, YamlFolder
from polrr.utils.errors import is_mistake

INTERRUPTED = 130


def launch(name: str, arguments: list[str]) -> None:
    """A command has a `main` and its `Config`. It may also have an `adjust_arguments`."""
    command = importlib.import_module(f"polrr.commands.{name}")
    for plugin in (YamlFolder, SearchPath):
        Plugins.instance().register(plugin)
    OmegaConf.register_resolver("either", lambda first, second: first or second, replace=True)
    os.environ["HYDRA_FULL_ERROR"] = "1"  # So that Hydra raises its errors, and prints none.
    try:
        arguments = getattr(command, "adjust_arguments", list)(arguments)
        sys.argv[1:] = ["hydra.output_subdir=null", *for_hydra(arguments, command.Config)]
        command.main()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as error:
        if is_mistake(error):
            sys.exit(f"error: {error}")
        if _is_hydras(error):
            sys.exit(f"error: {_shortened(error)}\nRun with --help to see the keys.")
        raise


def _is_hydras(error: Exception) -> bool:
    """Hydra refuses some flags and files with a plain ValueError."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    is_refusal = isinstance(error, ValueError) and frame.f_globals["__name__"].startswith("hydra.")
    return is_refusal or isinstance(error, HydraException)


def _shortened(error: Exception) -> str:
    message = str(error) or str(error.__cause__)
    if isinstance(error, OverrideParseException):
        return f"{error.override} cannot be read: {message.splitlines()[0]}."
    message = re.sub("\nTo append to your config.*", " What holds it is set as a whole.", message)
    return re.split("Config search path|Search path:|To append to", message)[0].strip()
