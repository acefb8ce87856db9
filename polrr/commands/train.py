"""`train`: settle the config, build the run, fit, and say what to do next."""

import logging
import shlex
import signal
import sys
from dataclasses import asdict
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig

from polrr.checkpoints.format import locate
from polrr.checkpoints.origin import OPERATIONAL_KEYS
from polrr.commands.arguments import as_typed
from polrr.commands.common import metric_table
from polrr.commands.config_files import USER
from polrr.commands.dispatch import config_folder
from polrr.commands.job import choices, in_sweep, job, overrides, readable
from polrr.commands.new_run import LENGTH_KEYS, new_run
from polrr.commands.resumed_run import repeated_job, resumed_run
from polrr.evaluation.scoring import describe
from polrr.training.build import open_run
from polrr.training.config import Config
from polrr.training.run_folder import RunFolder
from polrr.training.trainer import Trainer
from polrr.utils.building import is_trusted, outside_classes
from polrr.utils.hardware import describe_device

log = logging.getLogger(__name__)


@hydra.main(config_name="train")
@job(Config, incidental=OPERATIONAL_KEYS)
def main(config: Config) -> None:
    if config.resume:
        setup = resumed_run(config, config.resume, overrides())
    elif in_sweep() and config.output and RunFolder(Path(config.output)).last.exists():
        setup = repeated_job(config, config.output)
        if setup.start and setup.start.training and setup.start.training.get("finished"):
            log.info(f"{config.output} has finished already.")
            return
    else:
        setup = new_run(config)

    config = setup.config
    vgg16_weights = config.vgg.weights if config.vgg.architecture == "vgg16" else None
    metrics = metric_table(config.metrics, vgg16_weights=vgg16_weights)
    with open_run(setup, metrics) as trainer:
        device = describe_device(trainer.world.device, config.precision)
        folder, step = trainer.folder.path, trainer.progress.step
        log.info(f"Training {setup.label} on {device} in {folder}, from step {step}.")
        while stopped_by := trainer.fit(validate_first=bool(config.init)):
            _say_what_next(config, trainer)
            if not callable(signal.getsignal(stopped_by)):
                sys.exit(128 + stopped_by)
            # Its usual handler decides: submitit's requeues the job, or lets it go on.
            signal.raise_signal(stopped_by)
        _say_what_next(config, trainer)


def adjust_arguments(arguments: list[str]) -> list[str]:
    typed = {key.lstrip("+"): text for key, _, text in (x.partition("=") for x in arguments)}
    # A typed length wins over the recipe's.
    lengths = [index for index, key in enumerate(LENGTH_KEYS) if typed.get(key, "null") != "null"]
    outranking = LENGTH_KEYS[max(lengths) + 1 :] if lengths else ()
    arguments = [*arguments, *(f"{key}=null" for key in outranking if key not in typed)]
    if typed.get("resume", "null") == "null":
        return arguments
    if "--cfg" in typed or "-c" in typed:
        # Show the run's own config, on which an option such as `model=` has no effect.
        folder = locate(as_typed(typed["resume"]), "last.pt").resolve().parents[1]
        groups = tuple(f"{each.name}=" for each in config_folder().iterdir() if each.is_dir())
        kept = [each for each in arguments if not each.startswith(groups)]
        return [*kept, "--config-dir", str(folder), "--config-name", "config"]
    # Resumed runs stay in their folders, so a sweep over them needs none for the user to see.
    return ["hydra.sweep.dir=runs/.resumed/${now:%Y%m%d-%H%M%S}", *arguments]


def _say_what_next(config: Config, trainer: Trainer) -> None:
    progress, folder = trainer.progress, trainer.folder.path
    if trainer.share_done() < 1:
        command = _command("train", f"resume={folder}", *_naming_own_files(config))
        log.info(f"Saved step {progress.step}. To go on:\n  {command}")
        return
    log.info(f"Finished {progress.step} steps in {progress.seconds:.0f} s.")
    if progress.best and trainer.validation:
        scores = describe(progress.best, trainer.validation.metrics)
        log.info(f"Best validation scores, beside the input's:\n{scores}")
    arguments = [f"checkpoint={folder}", f"data.root={trainer.template.origin.data_root}"]
    if not is_trusted(config.model["_target_"]):
        arguments.append(f"model_class={config.model['_target_']}")
    if not is_trusted(config.dataset["_target_"]):
        arguments.append(f"dataset._target_={config.dataset['_target_']}")
    log.info(f"Next, score it:\n  {_command('eval', *arguments)}")


def _naming_own_files(config: Config) -> list[str]:
    """To resume, the user's YAML has to be found again, and their classes named again."""
    settings = HydraConfig.get()
    folders = [each.path for each in settings.runtime.config_sources if each.provider == USER]
    words = [word for folder in reversed(folders) for word in ("--config-dir", folder)]
    if settings.job.config_name != "train":
        words += ["--config-name", str(settings.job.config_name)]
    if outside_classes(asdict(config)):
        naming = (
            word for key, word in overrides().items() if key in choices() or "_target_" in word
        )
        words += map(readable, naming)
    return words


def _command(name: str, *arguments: str) -> str:
    script = Path("scripts", f"{name}.py")
    in_checkout = script.exists() and Path("polrr").is_dir()
    program = f"python {script.as_posix()}" if in_checkout else f"polrr {name}"
    return f"{program} {shlex.join(arguments)}"
