"""`convert`: import the authors' TensorFlow checkpoint."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import hydra

from polrr.checkpoints.conversion import (
    read_matconvnet,
    read_tensorflow_variables,
    released_checkpoint,
)
from polrr.commands.job import job
from polrr.utils.files import output_folder, refuse_existing

log = logging.getLogger(__name__)


@dataclass
class MatConvNetFile:
    weights: str


@dataclass
class Config:
    checkpoint: str
    vgg: MatConvNetFile
    output: str | None


def adjust_arguments(arguments: list[str]) -> list[str]:
    """`vgg=FILE` is short for `vgg.weights=FILE`. Hydra would take it for the config group."""
    return [re.sub("^vgg=", "vgg.weights=", each) for each in arguments]


@hydra.main(config_name="convert")
@job(Config)
def main(config: Config) -> None:
    source = Path(config.checkpoint)
    vgg = read_matconvnet(Path(config.vgg.weights))
    checkpoint = released_checkpoint(read_tensorflow_variables(source), vgg, source)
    output = output_folder(config.output, "convert")
    path = output / "checkpoints" / "best.pt"
    refuse_existing([path])
    checkpoint.save(path)
    log.info(f"Wrote {path}. Use it as checkpoint={output} or init={output}.")
