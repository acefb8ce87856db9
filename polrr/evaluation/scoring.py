"""Scoring a separation under one of the two protocols."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from torch import Tensor

from polrr.data.triples import Triple
from polrr.errors import UserError
from polrr.evaluation.metrics import SSIM_WINDOW, psnr, ssim
from polrr.models.separation import Separation
from polrr.polarization.stokes import mean_of_angles

LAYERS = ("transmission", "reflection", "input")
METRICS = ("psnr", "ssim")
# By layer, then by metric. The reflection's are None for a method that gives none.
Scores = dict[str, dict[str, float] | None]


class Protocol(NamedTuple):
    size_multiple: int
    ssim_range: float

    def region(self, height: int, width: int) -> tuple[int, int]:
        return height - height % self.size_multiple, width - width % self.size_multiple

    def crop(self, name: str, triple: Triple) -> Triple:
        height, width = self.region(*triple.mixed.shape[-2:])
        if min(height, width) < SSIM_WINDOW:
            least = max(self.size_multiple, SSIM_WINDOW)
            raise UserError(f"{name} is too small to score: its planes need {least} pixels a side.")
        return Triple(*(planes[..., :height, :width] for planes in triple))


PROTOCOLS = {"standard": Protocol(1, 1), "authors": Protocol(32, 2)}


def score(name: str, estimate: Separation, triple: Triple, protocol: Protocol) -> Scores:
    """Estimates are clipped to [0, 1]. `input` is M scored as if it were T."""
    mixed, reflection, transmission = map(mean_of_angles, triple)

    def measure(layer: Tensor | None, truth: Tensor) -> dict[str, float] | None:
        if layer is None:
            return None
        require_usable(name, layer, truth.shape)
        layer = layer.clamp(0, 1)
        return {"psnr": psnr(layer, truth), "ssim": ssim(layer, truth, protocol.ssim_range)}

    return {
        "transmission": measure(estimate.transmission, transmission),
        "reflection": measure(estimate.reflection, reflection),
        "input": measure(mixed, transmission),
    }


def require_usable(name: str, layer: Tensor, shape: Sequence[int]) -> None:
    if tuple(layer.shape) != tuple(shape):
        raise UserError(
            f"{name}: the method gave a layer of shape {tuple(layer.shape)}, not {tuple(shape)}."
        )
    if not layer.sum().isfinite():
        raise UserError(f"{name}: the method gave NaN or infinite values. Check its weights.")


def mean_scores(per_image: Sequence[Scores]) -> Scores:
    means: Scores = dict.fromkeys(LAYERS)
    for layer in LAYERS:
        values = [each for scores in per_image if (each := scores[layer])]
        if values:
            means[layer] = {metric: fmean(each[metric] for each in values) for metric in METRICS}
    return means


def describe(scores: Scores) -> str:
    return "\n".join(
        f"  {layer:<13}{values['psnr']:6.2f} dB   SSIM {values['ssim']:.3f}"
        for layer, values in scores.items()
        if values
    )
