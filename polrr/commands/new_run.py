"""A new run's config: its model, given `init=`, and its label."""

import logging
from dataclasses import asdict, replace
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from polrr.checkpoints.format import Checkpoint, locate, read_checkpoint
from polrr.checkpoints.origin import INCIDENTAL_KEYS
from polrr.commands.job import checked, choices, is_under, overrides, readable
from polrr.training.build import RunSetup
from polrr.training.config import Config
from polrr.utils.building import Spec
from polrr.utils.errors import UserError, require

log = logging.getLogger(__name__)

KEYS_OUTSIDE_LABEL = ("experiment", "ablation", "vgg.weights", *INCIDENTAL_KEYS)
# Each of these replaces those before it.
LENGTH_KEYS = ("trainer.epochs", "trainer.max_steps", "trainer.max_minutes")


def new_run(config: Config) -> RunSetup:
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
