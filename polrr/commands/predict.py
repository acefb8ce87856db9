"""`predict`: separate captures into transmission and reflection."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

import hydra

from polrr.camera import Camera
from polrr.commands.common import MethodConfig, fail_on, input_captures
from polrr.commands.job import job
from polrr.inference.folder import FolderRun
from polrr.inference.stream import Stream
from polrr.utils.errors import require
from polrr.utils.files import file_state, output_folder
from polrr.utils.hashing import digest

log = logging.getLogger(__name__)


@dataclass
class View:
    exposure: float | None
    white_balance: list[float] | None
    frame_rate: float

    def __post_init__(self) -> None:
        require(0.01 < self.frame_rate < 1000, "view.frame_rate", self.frame_rate, "0.01 to 1000")


@dataclass
class Config(MethodConfig):
    input: str
    mask: str | None
    output: str | None
    resolution: str
    view: View
    camera: Camera


@hydra.main(config_name="predict")
@job(Config)
def main(config: Config) -> None:
    captures = input_captures(config.input, config.camera, config.output)
    method = config.load_method()
    stream = Stream(
        config.camera,
        method.model,
        mask=config.mask,
        interval=1,
        resolution=config.resolution,
        exposure=config.view.exposure,
        white_balance=config.view.white_balance,
        device=config.torch_device,
    )
    output = output_folder(config.output, "predict")
    mask = config.mask and file_state(Path(config.mask))
    settings = digest(replace(config, input="", output=None), method.origin, method.step, mask)
    folder = FolderRun(stream, output, config.view.frame_rate, settings)
    folder.run(captures)
    if folder.rows:
        log.info(f"Separated {len(folder.rows)} into {output}, with {method.source}.")
    folder.report_poor_results()
    fail_on(folder.failures, len(captures))
