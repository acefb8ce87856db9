"""`inputs`: write a split's mixtures in the form that another method takes."""

import logging
from dataclasses import dataclass

from tqdm import tqdm

from polrr.camera import Camera
from polrr.commands.common import DataRoot
from polrr.data.triples import find_scenes
from polrr.errors import require
from polrr.evaluation.outside import ANGLES_OF_FORM, CODINGS, write_inputs
from polrr.files import output_folder, refuse_existing
from polrr.parallel import threaded_map

log = logging.getLogger(__name__)


@dataclass
class Config:
    data: DataRoot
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


def run(config: Config) -> None:
    scenes = find_scenes(config.data.path(), config.split, config.camera)
    output = output_folder(config.output, "inputs")
    refuse_existing(output.rglob("*.png"))
    written = threaded_map(
        lambda scene: write_inputs(
            scene, config.camera, output, config.form, config.coding, config.bits
        ),
        scenes,
    )
    for description in dict.fromkeys(tqdm(written, "Writing", len(scenes), disable=None)):
        log.info(f"Read mixtures as {description}.")
    log.info(
        f"Wrote {len(scenes)} inputs to {output}. Save a method's results as NAME.png, and score"
        f" them with eval predictions=DIR coding={config.coding}."
    )
