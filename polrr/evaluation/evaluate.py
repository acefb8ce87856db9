"""Scoring a method on a split, and writing down what came out."""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from polrr.camera.images import quantize, write_png
from polrr.camera.reader import Announcer
from polrr.data.batch import Batch
from polrr.data.example import Dataset
from polrr.evaluation.metrics import Metric
from polrr.evaluation.outside import StoredPredictions
from polrr.evaluation.pictures import inset, panel
from polrr.evaluation.report import inset_path, picture_path, write_report
from polrr.evaluation.scoring import PROTOCOLS, Scores, mean_scores, score
from polrr.models.separator import Separator
from polrr.utils.errors import UserError
from polrr.utils.files import refuse_existing
from polrr.utils.hashing import derive_seed, digest
from polrr.utils.parallel import threaded_map


@torch.inference_mode()
def evaluate(
    method: Separator | StoredPredictions,
    dataset: Dataset,
    protocol_name: str,
    metrics: Mapping[str, Metric],
    device: torch.device,
    output: Path,
    provenance: dict[str, Any],
    save_layers: bool = False,
) -> Scores:
    """Write `metrics.json`, `per_image.csv`, `report.html` and pictures; return the means."""
    protocol = PROTOCOLS[protocol_name]
    keep_mosaic = isinstance(method, Separator) and method.sensor_resolution

    def load(index: int) -> tuple[Batch, str, list[int]]:
        example = dataset[index].check()
        planes = (layer.samples.contiguous() for layer in example.developed().layers().values())
        checksum = [zlib.crc32(each.numpy().data) for each in planes]
        return protocol.batch(example, keep_mosaic), example.description, checksum

    per_image: dict[str, Scores] = {}
    corners: dict[str, tuple[float, float]] = {}
    checksums, announce = [], Announcer()
    loaded = threaded_map(load, range(len(dataset)), threads=2)
    for batch, description, checksum in tqdm(loaded, "Scoring", len(dataset), disable=None):
        name, batch = batch.names[0], batch.to(device)
        announce(name, description)
        if name in per_image:
            raise UserError(f"The dataset has two examples named {name}. Give each its own name.")
        refuse_existing([picture_path(output, name), inset_path(output, name)])
        checksums.append(checksum)
        if isinstance(method, Separator):
            torch.manual_seed(derive_seed(0, name))  # For a model that draws random numbers.
            estimate = method(batch.frames, at_planes=True)
        else:
            estimate = method(name, batch.frames)
        per_image[name] = score(estimate, batch, metrics, protocol)
        for layer, image in estimate.layers.items() if save_layers else ():
            write_png(output / "layers" / f"{name}_{layer}.png", quantize(image[0]))
        write_png(picture_path(output, name), panel(estimate, batch))
        corners[name], detail = inset(estimate, batch)
        write_png(inset_path(output, name), detail)

    means = mean_scores(list(per_image.values()))
    record = {
        "protocol": protocol_name,
        "count": len(dataset),
        **means,
        **provenance,
        # Of the pixels, so that `compare` knows one test set wherever it was copied to.
        "test_set": digest(checksums),
        "metrics": {name: metric.record() for name, metric in metrics.items()},
        "per_image": per_image,
        "inset_corners": corners,
    }
    write_report(output, record)
    return means
