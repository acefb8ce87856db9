"""The typed schema of `train`, and the config of a resumed run. `configs/train.yaml` explains it."""

from dataclasses import dataclass
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from polrr.building import is_own_class
from polrr.camera import Camera
from polrr.commands.common import ComputeConfig, VGGSettings
from polrr.commands.schema import checked
from polrr.data.augmentation import Augmentation
from polrr.errors import UserError, require
from polrr.models.separator import check_angles
from polrr.simulation.sets import SetSettings
from polrr.simulation.settings import SimulationSettings
from polrr.training.optimization import OptimSettings
from polrr.training.trainer import TrainerSettings

# What a run's weights and optimizer state were made for, and so cannot change when it resumes.
FIXED_KEYS = ("experiment", "ablation", "model", "vgg.architecture", "angles", "init", "seed")
FIXED_KEYS += ("supervise_reflection",)
KEYS_OUTSIDE_LABEL = ("seed", "output", "device", "data.root", "data.cache_dir", "data.workers")
KEYS_OUTSIDE_LABEL += ("data.generated_root", "experiment", "ablation", "vgg.weights")


@dataclass
class DataSettings:
    root: str | None
    cache_dir: str | None
    batch_size: int
    workers: int | None
    simulated_share: float
    scene_bank: int
    view_sides: list[int]
    generated_root: str | None
    generated: SetSettings

    def __post_init__(self) -> None:
        require(self.batch_size > 0, "data.batch_size", self.batch_size, "1 or more")
        require((self.workers or 0) >= 0, "data.workers", self.workers, "0 or more")
        require(self.scene_bank >= 2, "data.scene_bank", self.scene_bank, "2 or more")
        require(
            min(self.view_sides, default=0) >= 8, "data.view_sides", self.view_sides, "8 or more"
        )
        share = self.simulated_share
        require(0 <= share <= 1, "data.simulated_share", share, "a share from 0 to 1")
        if not self.root and not self.generated_root:
            raise UserError("This recipe trains on your dataset. Give it with data.root=DIR.")


@dataclass
class Config(ComputeConfig):
    label: str | None
    note: str | None
    seed: int
    output: str | None
    resume: str | None
    init: str | None
    angles: int
    supervise_reflection: bool
    model: dict[str, Any]
    vgg: VGGSettings
    loss: dict[str, Any]
    data: DataSettings
    augment: Augmentation
    optim: OptimSettings
    trainer: TrainerSettings
    simulation: SimulationSettings
    camera: Camera

    def __post_init__(self) -> None:
        super().__post_init__()
        check_angles(self.angles)
        require(self.seed >= 0, "seed", self.seed, "0 or more")


def typed_overrides() -> dict[str, str]:
    """The command line's keys and values."""
    pairs = (override.lstrip("+~").partition("=") for override in HydraConfig.get().overrides.task)
    return {key: value for key, _, value in pairs}


def is_under(key: str, *parents: str) -> bool:
    return any(key == parent or key.startswith(f"{parent}.") for parent in parents)


def default_label() -> str:
    """What sets a run apart from others, leaving out what a repeat with a new seed would change."""
    choices = HydraConfig.get().runtime.choices
    words = [choices["experiment"], choices["ablation"]]
    words += [
        f"{key}={value}"
        for key, value in typed_overrides().items()
        if not is_under(key, *KEYS_OUTSIDE_LABEL)
    ]
    return " ".join(filter(None, words))


def resumed_config(stored: dict[str, Any], typed: Config, typed_values: dict[str, Any]) -> Config:
    """The run's own config, with whatever this command line adds to the one that started it."""
    merged = OmegaConf.create(stored["config"])
    fresh = OmegaConf.create(typed_values)
    for key, value in typed_overrides().items():
        if key in ("resume", "output") or stored["overrides"].get(key) == value:
            continue
        chosen = OmegaConf.select(fresh, key)
        if is_under(key, *FIXED_KEYS) and (
            chosen is None or chosen != OmegaConf.select(merged, key)
        ):
            raise UserError(
                f"{key}={value} differs from the run in {typed.resume}, and cannot change when it"
                " resumes. Leave it out, or start a new run from its weights with init=."
            )
        if key not in ("experiment", "ablation"):
            OmegaConf.update(merged, key, chosen, merge=False)
    config = checked(Config, merged)

    named = _class_names(typed)
    for name in _class_names(config) - named:
        if not is_own_class(name):
            raise UserError(
                f"The run in {typed.resume} uses {name}, a class outside polrr. If you trust that"
                " code, name it again: repeat the run's model= or loss= beside resume=."
            )
    return config


def _class_names(config: Config) -> set[str]:
    parts = [config.model, *(term for term in config.loss.values() if isinstance(term, dict))]
    return {str(part["_target_"]) for part in parts if "_target_" in part}
