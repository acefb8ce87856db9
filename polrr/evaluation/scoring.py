"""Scoring a separation under a protocol."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from torch import Tensor

from polrr.data.batch import Batch
from polrr.data.example import Example
from polrr.evaluation.metrics import SSIM_WINDOW, Metric
from polrr.models.separation import Separation
from polrr.polarization.tone import gamma_encode
from polrr.utils.errors import UserError

LAYERS = ("transmission", "reflection", "input")
# By layer, then by metric. The reflection's are None if the method or the data has none.
Scores = dict[str, dict[str, float] | None]


class Protocol(NamedTuple):
    """What is scored. The defaults are the `standard` protocol."""

    size_multiple: int = 1
    ssim_range: float = 1
    ssim_window: str = "uniform"
    # From linear light, already clipped, to the values that the metrics see.
    coding: Callable[[Tensor], Tensor] = lambda linear: linear
    # Whether both layers are first multiplied by mean(M) / mean(T + R).
    rescales: bool = False

    def region(self, height: int, width: int) -> tuple[int, int]:
        return height - height % self.size_multiple, width - width % self.size_multiple

    def batch(self, example: Example, keep_mosaic: bool) -> Batch:
        """The scored region of an example. Targets are developed first, and cropped then."""
        height, width = self.region(*example.mixed.size)
        if min(height, width) < SSIM_WINDOW:
            least = max(self.size_multiple, SSIM_WINDOW)
            raise UserError(
                f"{example.name} is too small to score: its planes need {least} pixels a side."
            )
        layers = example.developed().map(lambda part: part.crop(0, 0, height, width)).layers()
        if keep_mosaic:
            layers["mixed"] = example.mixed.crop(0, 0, height, width)
        return Batch.of_layers(example.name, layers)


def _eight_bits(values: Tensor) -> Tensor:
    """A mean of four stored values often ends in exactly .5, which float error must not tip."""
    return (255 * values).round(decimals=3).round() / 255


PROTOCOLS = {
    "standard": Protocol(),
    "authors": Protocol(size_multiple=32, ssim_range=2),
    "gamma": Protocol(coding=gamma_encode),
    "rp2pn": Protocol(rescales=True),
    "polargb": Protocol(ssim_window="gaussian", coding=_eight_bits),
}


def score(
    estimate: Separation,
    batch: Batch,
    metrics: Mapping[str, Metric],
    protocol: Protocol = PROTOCOLS["standard"],
) -> Scores:
    """For a batch of one. Estimates are clipped to [0, 1]. `input` is M scored as if it were T."""
    mixed, gain = batch.frames.intensity(), 1.0
    if protocol.rescales and estimate.reflection is not None:
        total = float(estimate.transmission.mean() + estimate.reflection.mean())
        gain = float(mixed.mean()) / total if total > 0 else 1.0

    def measure(layer: Tensor | None, name: str, gain: float) -> dict[str, float] | None:
        truth = batch.targets.get(name)
        if layer is None or truth is None:
            return None
        require_usable(batch.names[0], layer, truth.shape)
        pair = protocol.coding((gain * layer).clamp(0, 1)), protocol.coding(truth)
        return {key: float(x.function(*pair)) for key, x in metrics.items() if x.function}

    return {
        "transmission": measure(estimate.transmission, "transmission", gain),
        "reflection": measure(estimate.reflection, "reflection", gain),
        "input": measure(mixed, "transmission", 1),
    }


def require_shape(name: str, layer: Tensor, shape: Sequence[int]) -> None:
    if tuple(layer.shape) != tuple(shape):
        raise UserError(
            f"{name}: the method gave a layer of shape {tuple(layer.shape)}, not {tuple(shape)}."
            " A model that needs its sides to divide by a number declares it as `size_multiple`."
        )


def require_usable(name: str, layer: Tensor, shape: Sequence[int]) -> None:
    require_shape(name, layer, shape)
    if not layer.sum().isfinite():
        raise UserError(f"{name}: the method gave NaN or infinite values. Check its weights.")


def mean_scores(per_image: Sequence[Scores]) -> Scores:
    means: Scores = dict.fromkeys(LAYERS)
    for layer in LAYERS:
        values = [each for scores in per_image if (each := scores[layer])]
        if values:
            means[layer] = {metric: fmean(each[metric] for each in values) for metric in values[0]}
    return means


def describe(scores: Scores, metrics: Mapping[str, Metric]) -> str:
    return "\n".join(
        f"  {layer:<13}"
        + "   ".join(f"{x.title} {x.show(values[key])}" for key, x in metrics.items())
        for layer, values in scores.items()
        if values
    )
