"""`eval`: score a checkpoint, a method or a folder of predictions on a split."""

import logging
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import hydra

from polrr.camera import Camera
from polrr.checkpoints.origin import Origin
from polrr.commands.common import DataRoot, MethodConfig, metric_table
from polrr.commands.job import in_sweep, job, overrides, readable, was_typed
from polrr.data.example import open_dataset
from polrr.evaluation.cost import model_cost
from polrr.evaluation.evaluate import evaluate
from polrr.evaluation.outside import StoredPredictions
from polrr.evaluation.report import REPORT_FILES
from polrr.evaluation.scoring import PROTOCOLS, describe
from polrr.models.separator import Separator
from polrr.models.vgg_weights import VGGSettings
from polrr.utils.building import outside_classes
from polrr.utils.errors import UserError, require
from polrr.utils.files import as_json, output_folder, read_json, refuse_existing
from polrr.utils.hashing import digest

log = logging.getLogger(__name__)


@dataclass
class Config(MethodConfig):
    predictions: str | None
    coding: str | None
    data: DataRoot
    dataset: dict[str, Any]
    split: str
    protocol: str
    metrics: list[str]
    vgg: VGGSettings
    save_layers: bool
    label: str | None
    output: str | None
    camera: Camera

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.protocol in PROTOCOLS, "protocol", self.protocol, " or ".join(PROTOCOLS))
        require(self.vgg.architecture == "vgg16", "vgg", self.vgg.architecture, "vgg16, for LPIPS")
        if self.predictions and (self.checkpoint or self.method):
            raise UserError("predictions= replaces checkpoint= and method=. Give only one.")


@hydra.main(config_name="eval")
@job(Config)
def main(config: Config) -> None:
    protocol = PROTOCOLS[config.protocol]
    of_ssim = {"ssim_range": protocol.ssim_range, "ssim_window": protocol.ssim_window}
    metrics = metric_table(config.metrics, vgg16_weights=config.vgg.weights, **of_ssim)
    method: Separator | StoredPredictions
    if config.predictions:
        folder = Path(config.predictions).resolve()
        method = StoredPredictions(Path(config.predictions), config.coding, protocol)
        label, source = folder.name, config.predictions
        origin, step = Origin(digest(str(folder), config.coding)), 0
    else:
        method, label, source, origin, step = config.load_method()
        typed = [readable(word) for key, word in overrides().items() if key.startswith("method.")]
        label = " ".join([label, *typed])
    root = config.data.path(default=origin.data_root)
    if str(root.resolve()) == origin.data_root:
        config = _reading_as_in_training(config, origin)
    dataset = open_dataset(config.dataset, root, config.split, config.camera)
    if isinstance(method, StoredPredictions):
        for name in getattr(dataset, "names", ()):
            method.files_of(name)

    output = output_folder(config.output, "eval")
    data = str(root / config.split)
    provenance = {
        "label": config.label or label,
        "source": source,
        "origin": asdict(origin),
        "data": data,
        "dataset": config.dataset,
        "camera": asdict(config.camera),
        "precision": config.precision,
        "step": step,
    }
    # A folder of predictions may have changed without a trace.
    may_skip = in_sweep() and not config.predictions
    if may_skip and _holds(output, provenance | {"count": len(dataset)}):
        log.info(f"{output} holds these scores already.")
        return
    refuse_existing([output / "layers", *(output / name for name in REPORT_FILES)])
    device = config.torch_device
    if isinstance(method, Separator):
        first = protocol.batch(dataset[0].check(), method.sensor_resolution).to(device)
        provenance["cost"] = model_cost(method, first.frames)
    means = evaluate(
        method, dataset, config.protocol, metrics, device, output, provenance, config.save_layers
    )
    log.info(f"{provenance['label']} on {len(dataset)} images of {data} ({config.protocol}):")
    log.info(f"{describe(means, metrics)}\nReport: {output / 'report.html'}")


def _holds(output: Path, expected: dict[str, Any]) -> bool:
    file = output / "metrics.json"
    return file.exists() and as_json(expected).items() <= read_json(file).items()


def _reading_as_in_training(config: Config, origin: Origin) -> Config:
    """With the checkpoint's `camera` and `dataset`, but for what is typed now."""
    stored = (origin.camera or {}).items()
    kept = {k: x for k, x in stored if hasattr(config.camera, k) and not was_typed(f"camera.{k}")}
    dataset = config.dataset
    if origin.dataset and not was_typed("dataset"):
        if (outside := outside_classes(origin.dataset)) and not was_typed("dataset._target_"):
            raise UserError(
                f"The checkpoint was trained on {min(outside)}, a class outside polrr. If you trust"
                f" that code, name it again with dataset._target_={min(outside)}."
            )
        dataset = origin.dataset | {k: x for k, x in dataset.items() if was_typed(f"dataset.{k}")}
    return replace(config, camera=replace(config.camera, **kept), dataset=dataset)
