"""`figures`: draw the figures of the docs."""

import logging
from dataclasses import dataclass

import hydra
import torch

from polrr.camera import Camera
from polrr.checkpoints.format import load
from polrr.commands.job import job
from polrr.models.vgg_weights import VGGSettings, load_vgg
from polrr.simulation.settings import SceneSettings
from polrr.simulation.sources import SceneSource
from polrr.studies import figures
from polrr.utils.errors import require
from polrr.utils.files import output_folder, refuse_existing
from polrr.utils.hashing import derive_seed

log = logging.getLogger(__name__)

NAMES = ("polarization.png", "pncc.png", "before_after.png")
PNCC_PLANE_SIDE = 40
PICTURE_SIDE = 288


@dataclass
class Config:
    photographs: str | None
    pairs: int
    vgg: VGGSettings
    output: str | None

    def __post_init__(self) -> None:
        require(self.pairs > 0, "pairs", self.pairs, "1 or more")


@hydra.main(config_name="figures")
@job(Config)
def main(config: Config) -> None:
    source = SceneSource(SceneSettings(config.photographs, procedural=0), Camera())
    vgg = load_vgg(config.vgg.architecture, config.vgg.weights)
    output = output_folder(config.output, "figures")
    polarization, pncc, picture = paths = [output / name for name in NAMES]
    refuse_existing(paths)

    degrees = torch.linspace(0, 89.9, 300)
    curves = figures.degree_against_incidence(degrees)
    figures.plot(
        polarization, degrees, curves, "angle of incidence (degrees)", "degree of polarization"
    )

    seeds = [derive_seed(0, "figure", index) for index in range(max(2 * config.pairs, 18))]
    images = source.bank(seeds[: 2 * config.pairs], PNCC_PLANE_SIDE)[:, 1, :1].float()
    images = images / images.amax(dim=(1, 2, 3), keepdim=True) / 2
    curves = figures.pncc_against_mixing(vgg, images.unflatten(0, (-1, 2)))
    figures.plot(pncc, figures.ALPHAS, curves, "alpha (1 is fully separated)", "PNCC")

    figures.before_and_after(picture, load(), source.bank(seeds[:18], PICTURE_SIDE), PICTURE_SIDE)
    log.info(f"Wrote {', '.join(NAMES)} to {output}.")
