"""`simulate`: write a dataset of simulated triples."""

import logging
from dataclasses import dataclass

import hydra

from polrr.camera import Camera
from polrr.commands.job import job
from polrr.simulation.sets import SetSettings, write_set
from polrr.simulation.settings import SimulationSettings
from polrr.utils.files import output_folder

log = logging.getLogger(__name__)


@dataclass
class Config(SetSettings):
    simulation: SimulationSettings
    output: str | None
    camera: Camera


@hydra.main(config_name="simulate")
@job(Config)
def main(config: Config) -> None:
    output = output_folder(config.output, "simulate")
    counts = config.train, config.val, config.test
    settings = SetSettings(*counts, config.height, config.width, config.seed, config.form)
    write_set(output, settings, config.simulation, config.camera)
    log.info(f"{output} holds {sum(counts)} simulated triples. Use it with data.root={output}.")
