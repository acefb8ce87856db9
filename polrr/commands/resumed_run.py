"""A resumed run's config: the stored one plus the dotted keys typed now, and nothing else."""

import logging
from dataclasses import asdict, fields, is_dataclass, replace
from pathlib import Path
from typing import Any

import hydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from omegaconf import DictConfig, OmegaConf

from polrr.checkpoints.format import locate, read_checkpoint
from polrr.checkpoints.origin import OPERATIONAL_KEYS, recipe_digest, without_keys
from polrr.commands.arguments import literal
from polrr.commands.job import checked, choices, in_sweep, overrides, readable
from polrr.training.build import RunSetup
from polrr.training.config import Config
from polrr.training.run_folder import RunFolder
from polrr.utils.building import Spec, outside_classes
from polrr.utils.errors import UserError

log = logging.getLogger(__name__)

# What a run's weights and optimizer state were made for, and so cannot change when it resumes.
FIXED_KEYS = (
    *("init", "grow", "seed", "model", "freeze", "vgg.architecture"),
    *("angles", "supervise_reflection", "optimizer._target_"),
)


def resumed_run(composed: Config, run: str, typed: dict[str, str]) -> RunSetup:
    """`composed` is what the line would train anew. It only says which classes the user trusts."""
    path = locate(run, "last.pt")
    start = read_checkpoint(path, composed.model.get("_target_"), "model=")
    folder = path.resolve().parents[1]
    if start.training is None or path.resolve() != RunFolder(folder).last:
        raise UserError(f"{path} is not a run's checkpoints/last.pt. Start from it with init=.")

    defaults: Any = OmegaConf.to_container(hydra.compose("train", ["experiment=paper"]))
    stored = _completed(Config, literal(start.training["config"]), defaults)
    stored |= {"model": literal(start.architecture.spec.settings()), "output": None}
    options = {key: word for key, word in typed.items() if key in choices() and "={" not in word}
    before = OmegaConf.create(stored)
    after = _with_keys(stored, [word for key, word in typed.items() if key not in options])

    def differs(key: str) -> bool:
        return bool(OmegaConf.select(before, key) != OmegaConf.select(after, key))

    changed = list(filter(differs, FIXED_KEYS))
    if list(before.optim.groups) != list(after.optim.groups):
        changed.append("The set of optim.groups")
    for group, word in options.items():
        # Naming a class of one's own again is the only thing that an option does here.
        names_again = outside_classes(getattr(composed, group, None)) & outside_classes(stored)
        if choices()[group] != start.training["choices"].get(group) and not names_again:
            changed.append(readable(word))
    if changed:
        raise UserError(
            f"{changed[0]} differs from the run in {run}, and cannot change when it resumes."
            " Leave it out, set single keys such as optim.lr=, or start a new run with init=."
        )
    values: Any = OmegaConf.to_container(after)
    if unnamed := outside_classes(values) - outside_classes(asdict(composed)):
        raise UserError(
            f"The run in {run} uses {min(unnamed)}, a class outside polrr. If you trust that"
            " code, name it again: repeat the run's model=, loss= or other option beside resume=."
        )
    config = checked(Config, values)
    if config.output and not in_sweep() and Path(config.output).resolve() != folder:
        raise UserError(f"A resumed run stays in its folder, {folder}. Leave out output=.")

    resimulates = any(map(differs, ("simulation", "data.generated", "data.generated_root")))
    return RunSetup(
        replace(config, resume=run, output=str(folder)),
        label=config.label if config.label and "label" in typed else start.label,
        choices=start.training["choices"],
        start=start,
        amended=recipe_digest(values, None) != recipe_digest(stored, None),
        keeps_set=not resimulates and Path(config.data_root).is_dir(),
    )


def repeated_job(config: Config, folder: str) -> RunSetup:
    """A sweep is being run again, or Slurm has requeued this job, so its folder holds a run."""
    typed = {key: word for key, word in overrides().items() if key in OPERATIONAL_KEYS}
    setup = resumed_run(config, folder, typed)

    def recipe(each: Config) -> dict[str, Any]:
        # With `init=`, the checkpoint chooses the model.
        model = None if each.init and not each.grow else Spec.parse("model", each.model).settings()
        values = without_keys(asdict(each), [*OPERATIONAL_KEYS, "data.generated_root"])
        values["data"]["root"] = each.data.root and Path(each.data.root).resolve()
        return values | {"model": model}

    wanted, held = recipe(config), recipe(setup.config)
    if different := [key for key in wanted if wanted[key] != held[key]]:
        raise UserError(
            f"{folder} holds a run whose {different[0]} differs from this job's. Give the sweep"
            f" another output=, or continue that run with resume={folder}."
        )
    return setup


def _completed(schema: Any, stored: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """A key that is newer than the run takes the default of `train.yaml`."""
    known = {field.name: field.type for field in fields(schema)}
    if gone := [key for key in stored if key not in known]:
        log.warning(f"The run has settings that polrr no longer has: {', '.join(gone)}.")
    values = {key: value for key, value in (defaults | stored).items() if key in known}
    for key, kind in known.items():
        if is_dataclass(kind) and key in stored:
            values[key] = _completed(kind, stored[key], defaults.get(key, {}))
    return values


def _with_keys(values: dict[str, Any], words: list[str]) -> DictConfig:
    config = OmegaConf.create(values)
    for override in OverridesParser.create().parse_overrides(words):
        if override.is_delete():
            # It may be gone already, since the line that started the run may be repeated.
            section, _, name = override.key_or_group.rpartition(".")
            OmegaConf.select(config, section, default={}).pop(name, None)
        else:
            OmegaConf.update(config, override.key_or_group, override.value())
    return config
