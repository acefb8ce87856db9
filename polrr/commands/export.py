"""`export`: write a model as ONNX."""

import logging
from dataclasses import dataclass

import hydra

from polrr.camera import Camera
from polrr.checkpoints.format import load
from polrr.checkpoints.onnx_export import FromMosaic, FromPlanes, export_onnx
from polrr.commands.job import job
from polrr.utils.errors import require
from polrr.utils.files import atomic_write, output_folder, refuse_existing

log = logging.getLogger(__name__)


@dataclass
class Config:
    checkpoint: str | None
    model_class: str | None
    takes: str
    output: str | None
    camera: Camera

    def __post_init__(self) -> None:
        require(self.takes in ("planes", "mosaic"), "takes", self.takes, "planes or mosaic")
        is_mosaic = not (self.camera.quad_view or self.camera.angles)
        require(is_mosaic, "camera", "a quad view or stack", "a mosaic; give those as planes")
        describes = self.takes == "mosaic" or self.camera == Camera()
        require(describes, "takes", self.takes, "mosaic, which is what camera settings describe")


@hydra.main(config_name="export")
@job(Config)
def main(config: Config) -> None:
    model = load(config.checkpoint, precision="fp32", model_class=config.model_class)
    path = output_folder(config.output, "export") / "model.onnx"
    refuse_existing([path])
    graph = FromMosaic(model, config.camera) if config.takes == "mosaic" else FromPlanes(model)
    log.info("Tracing the model on the CPU, which takes a few minutes.")
    content, difference = export_onnx(graph)
    with atomic_write(path) as stream:
        stream.write(content)
    log.info(f"Wrote {path}. Under ONNX Runtime it is within {difference:.1e} of PyTorch.")
