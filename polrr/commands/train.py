"""`train`: settle the config, build the run, fit, and say what to do next."""

import logging
import shlex
import signal
import sys
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from polrr.building import Spec, is_trusted, outside_classes
from polrr.checkpoints.format import Checkpoint, locate, read_checkpoint
from polrr.checkpoints.origin import INCIDENTAL_KEYS, OPERATIONAL_KEYS
from polrr.commands.arguments import as_typed
from polrr.commands.common import metric_table
from polrr.commands.config_files import USER
from polrr.commands.job import checked, choices, in_sweep, is_under, job, overrides, readable
from polrr.commands.resume import resumed_run
from polrr.errors import UserError, require
from polrr.evaluation.scoring import describe
from polrr.hardware import describe_device
from polrr.training.build import RunSetup, open_run
from polrr.training.config import Config
from polrr.training.run_folder import RunFolder
from polrr.training.trainer import Trainer

log = logging.getLogger(__name__)

KEYS_OUTSIDE_LABEL = ("experiment", "ablation", "vgg.weights", *INCIDENTAL_KEYS)
# Each of these replaces those before it.
LENGTH_KEYS = ("trainer.epochs", "trainer.max_steps", "trainer.max_minutes")


@hydra.main(config_name="train", version_base="1.3")
@job(Config, incidental=OPERATIONAL_KEYS)
def main(config: Config) -> None:
    if config.resume:
        setup = resumed_run(config, config.resume, overrides())
    elif in_sweep() and config.output and RunFolder(Path(config.output)).last.exists():
        # The sweep is being run again, or Slurm has requeued this job.
        typed = {key: word for key, word in overrides().items() if key in OPERATIONAL_KEYS}
        setup = resumed_run(config, config.output, typed)
        if setup.start and setup.start.training and setup.start.training.get("finished"):
            log.info(f"{config.output} has finished already.")
            return
    else:
        setup = _new_run(config)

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
        kept = [each for each in arguments if "=" not in each or "." in each.partition("=")[0]]
        return [*kept, "--config-dir", str(folder), "--config-name", "config"]
    # Resumed runs stay in their folders, so a sweep over them needs none for the user to see.
    return ["hydra.sweep.dir=runs/.resumed/${now:%Y%m%d-%H%M%S}", *arguments]


def _new_run(config: Config) -> RunSetup:
    start = None
    model = Spec.parse("model", config.model)
    if config.init:
        path = locate(None if config.init == "shipped" else config.init)
        start = read_checkpoint(path, config.model["_target_"], "model=")
        model = _grown_model(model, start) if config.grow else _initial_model(config, start)
    if choices().get("ablation") not in (None, "full"):
        _require_effect(config, model)
    if unknown := [name for name in config.without if name not in config.loss]:
        raise UserError(f"without={unknown[0]}: the loss has only {', '.join(config.loss)}.")
    return RunSetup(replace(config, model=model.settings()), _label(config), choices(), start)


def _grown_model(larger: Spec, start: Checkpoint) -> Spec:
    smaller = start.architecture.spec.settings()
    for key, value in larger.settings().items():
        # Anything but a size could give the copied weights other inputs than they had.
        fits = type(value) in (int, float) or value == smaller.get(key, value)
        require(fits, f"model.{key}", value, f"{smaller.get(key)} to grow from {start.path}")
    return larger


def _initial_model(config: Config, start: Checkpoint) -> Spec:
    model = start.architecture.spec.settings()
    for key, word in overrides().items():
        argument = key.partition(".")[2] or "_target_"
        if is_under(key, "model") and config.model.get(argument) != model.get(argument):
            raise UserError(
                f"{readable(word)} does not match the model in {start.path}, {model}. Leave it out,"
                " or add grow=true to start a larger model from those weights."
            )
    carried = f", with its own {start.architecture.vgg} layers" if start.architecture.vgg else ""
    log.info(f"Starting from the model in {start.path}: {model}{carried}.")
    return start.architecture.spec


def _require_effect(config: Config, model: Spec) -> None:
    """An ablation that changes nothing would put a second name on the same method."""

    def effect(config: Config) -> dict[str, Any]:
        values = asdict(config) | {"loss": config.terms()}
        ignored = ["without", "supervise_reflection", "label", "note", "output"]
        if config.angles != 3 and not getattr(model.cls, "polarized", True):
            ignored.append("angles")
        return {key: value for key, value in values.items() if key not in ignored}

    line = overrides() | {"ablation": "ablation=full"}
    composed = hydra.compose(HydraConfig.get().job.config_name, list(line.values()))
    whole = checked(Config, OmegaConf.to_container(composed))
    if effect(whole) == effect(config):
        raise UserError(
            f"ablation={choices()['ablation']} changes nothing in this run, which trains"
            f" {model.name} with {', '.join(whole.terms())}. Leave it out."
        )


def _label(config: Config) -> str:
    """By default, what sets a run apart from others, but not from its repeats with new seeds."""
    if config.label and "label" in overrides():
        return config.label
    ablation = choices().get("ablation")
    words = [config.label or choices().get("experiment"), None if ablation == "full" else ablation]
    for key, word in overrides().items():
        clears_length = key in LENGTH_KEYS and word.endswith("=null")
        if not (is_under(key, *KEYS_OUTSIDE_LABEL) or clears_length):
            words.append(readable(word))
    return " ".join(filter(None, words)) or str(HydraConfig.get().job.config_name)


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
