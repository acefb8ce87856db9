"""The schema of `configs/train.yaml`, and the config of a resumed run."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from polrr.building import is_own_class
from polrr.camera import Camera
from polrr.commands.common import ComputeConfig, VGGSettings
from polrr.commands.overrides import typed_overrides
from polrr.commands.schema import checked
from polrr.data.augmentation import Augmentation
from polrr.errors import UserError, require, require_share
from polrr.models.separator import check_angles
from polrr.simulation.sets import SetSettings
from polrr.simulation.settings import SimulationSettings
from polrr.training.optimization import OptimSettings
from polrr.training.trainer import TrainerSettings

# What a run's weights and optimizer state were made for, and so cannot change when it resumes.
FIXED_KEYS = (
    *("experiment", "ablation", "init", "seed"),
    *("model", "vgg.architecture", "angles", "supervise_reflection"),
)
KEYS_OUTSIDE_LABEL = (
    *("experiment", "ablation", "seed", "output", "device", "vgg.weights", "trainer.pause_at"),
    *("data.root", "data.cache_dir", "data.workers", "data.generated_root"),
)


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
        require_share("data.simulated_share", self.simulated_share)
        if self.root and not Path(self.root).is_dir():
            raise UserError(f"data.root={self.root} is not a folder. Check the path.")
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


def is_under(key: str, *parents: str) -> bool:
    return any(key == parent or key.startswith(f"{parent}.") for parent in parents)


def default_label() -> str:
    """What sets a run apart from others, leaving out what a repeat with a new seed would change."""
    choices = HydraConfig.get().runtime.choices
    words = [choices["experiment"], choices["ablation"] if choices["ablation"] != "full" else None]
    words += [
        f"{key}={value}"
        for key, value in typed_overrides().items()
        if not is_under(key, *KEYS_OUTSIDE_LABEL)
    ]
    return " ".join(filter(None, words))


def resumed_config(stored: dict[str, Any], typed: Config) -> Config:
    """The run's own config, with whatever this command line adds to the one that started it."""
    merged = OmegaConf.create(_literal(stored["config"]))
    fresh = OmegaConf.create(_literal(asdict(typed)))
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
            OmegaConf.update(merged, key, _literal(chosen), merge=False)
    config = checked(Config, merged)

    named = _class_names(typed)
    for name in _class_names(config) - named:
        if not is_own_class(name):
            raise UserError(
                f"The run in {typed.resume} uses {name}, a class outside polrr. If you trust that"
                " code, name it again: repeat the run's model= or loss= beside resume=."
            )
    return config


def _literal(value: Any) -> Any:
    """These values are already resolved, so a `${` in one is text and not an interpolation."""
    if isinstance(value, dict):
        return {key: _literal(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_literal(each) for each in value]
    return value.replace("${", r"\${") if isinstance(value, str) else value


def _class_names(config: Config) -> set[str]:
    parts = [config.model, *(term for term in config.loss.values() if isinstance(term, dict))]
    return {str(part["_target_"]) for part in parts if "_target_" in part}
