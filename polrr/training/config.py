"""The schema of `configs/train.yaml`, which explains each key."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from polrr.camera import Camera
from polrr.data.augmentation import Augmentation
from polrr.losses.terms import Term, parse_terms
from polrr.models.separator import check_angles
from polrr.models.vgg_weights import VGGSettings
from polrr.simulation.sensor import FORMS
from polrr.simulation.sets import SetSettings
from polrr.simulation.settings import SimulationSettings
from polrr.training.optimization import OptimSettings
from polrr.training.trainer import TrainerSettings
from polrr.utils.errors import UserError, require, require_share
from polrr.utils.hardware import ComputeConfig


@dataclass
class DataSettings:
    root: str | None
    cache_dir: str | None
    cache_gb: float | None
    batch_size: int
    workers: int | None
    simulated_share: float
    scene_bank: int
    view_sides: list[int]
    view_forms: list[str]
    half_size_steps: int
    generated_root: str | None
    generated: SetSettings

    def __post_init__(self) -> None:
        require(self.batch_size > 0, "data.batch_size", self.batch_size, "1 or more")
        require((self.workers or 0) >= 0, "data.workers", self.workers, "0 or more")
        has_room = self.cache_gb is None or self.cache_gb > 0
        require(has_room, "data.cache_gb", self.cache_gb, "more than 0")
        require(self.scene_bank >= 2, "data.scene_bank", self.scene_bank, "2 or more")
        require(
            min(self.view_sides, default=0) >= 8, "data.view_sides", self.view_sides, "8 or more"
        )
        known = bool(self.view_forms) and set(self.view_forms) <= FORMS.keys()
        require(known, "data.view_forms", self.view_forms, f"some of {', '.join(FORMS)}")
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
    grow: bool
    freeze: list[str]
    angles: int
    supervise_reflection: bool
    model: dict[str, Any]
    vgg: VGGSettings
    loss: dict[str, dict[str, Any]]
    without: list[str]
    metrics: list[str]
    dataset: dict[str, Any]
    data: DataSettings
    augment: Augmentation
    optimizer: dict[str, Any]
    schedule: dict[str, Any]
    optim: OptimSettings
    trainer: TrainerSettings
    simulation: SimulationSettings
    camera: Camera

    def __post_init__(self) -> None:
        super().__post_init__()
        check_angles(self.angles)
        require(self.seed >= 0, "seed", self.seed, "0 or more")
        require(bool(self.init) or not self.grow, "grow", "true", "a checkpoint to grow, as init=")

    @property
    def data_root(self) -> str:
        return self.data.root or self.data.generated_root or ""

    @property
    def data_camera(self) -> Camera:
        """A simulated set is written so that the defaults read it."""
        return self.camera if self.data.root else Camera()

    def terms(self) -> dict[str, Term]:
        """Those that take part."""
        kept = {name: term for name, term in self.loss.items() if name not in self.without}
        return parse_terms(kept, self.supervise_reflection)
