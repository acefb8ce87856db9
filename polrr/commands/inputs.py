"""`inputs`: write a split's mixtures in the form that another method takes."""

import logging
from dataclasses import dataclass
from typing import Any

import hydra
from tqdm import tqdm

from polrr.camera import Camera
from polrr.camera.reader import Announcer
from polrr.commands.common import DataRoot
from polrr.commands.job import job
from polrr.data.example import open_dataset
from polrr.evaluation.outside import ANGLES_OF_FORM, CODINGS, write_inputs
from polrr.utils.errors import require
from polrr.utils.files import output_folder, refuse_existing
from polrr.utils.parallel import threaded_map

log = logging.getLogger(__name__)


@dataclass
class Config:
    data: DataRoot
    dataset: dict[str, Any]
    split: str
    form: str
    coding: str
    bits: int
    output: str | None
    camera: Camera

    def __post_init__(self) -> None:
        require(self.form in ANGLES_OF_FORM, "form", self.form, " or ".join(ANGLES_OF_FORM))
        require(self.coding in CODINGS, "coding", self.coding, " or ".join(CODINGS))
        require(self.bits in (8, 16), "bits", self.bits, "8 or 16")


@hydra.main(config_name="inputs")
@job(Config)
def main(config: Config) -> None:
    dataset = open_dataset(config.dataset, config.data.path(), config.split, config.camera)
    output = output_folder(config.output, "inputs")
    refuse_existing(output.rglob("*.png"))
    written = threaded_map(
        lambda index: write_inputs(
            dataset[index].check(), output, config.form, config.coding, config.bits
        ),
        range(len(dataset)),
    )
    announce = Announcer()
    for description in tqdm(written, "Writing", len(dataset), disable=None):
        announce("mixtures", description)
    log.info(
        f"Wrote {len(dataset)} inputs to {output}. Save a method's results as NAME.png, and score"
        f" them with eval predictions=DIR coding={config.coding}."
    )
