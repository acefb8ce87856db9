"""Metrics of one `(1, C, H, W)` image, with values from 0 to 1, and the table of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.utils.building import Spec

SSIM_WINDOW = 7
# The window of Wang et al. 2004.
GAUSSIAN_RADIUS, GAUSSIAN_SIGMA = 5, 1.5
# An exact match would score infinity, which no mean or JSON file can hold.
HIGHEST_PSNR = 100.0


@dataclass(frozen=True)
class Metric:
    """A row of the table that eval, validation and `compare` all read."""

    title: str
    higher_is_better: bool
    digits: int
    unit: str = ""
    # None in a table read back from an eval's folder.
    function: Callable[[Tensor, Tensor], Any] | None = None

    def show(self, value: float) -> str:
        return f"{value:.{self.digits}f} {self.unit}".strip()

    def is_better(self, value: float, other: float) -> bool:
        return value > other if self.higher_is_better else value < other

    def record(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "function"}


def build_metrics(settings: Mapping[str, Mapping[str, Any]], **offered: Any) -> dict[str, Metric]:
    """The table, from each metric's `_target_` and arguments. Its class says how to read it."""
    table = {}
    for name, each in settings.items():
        spec = Spec.parse(f"metric/{name}", each, base=object, supplied=offered)
        table[name] = metric_of(name, spec.build(**offered))
    return table


def metric_of(name: str, function: Callable[[Tensor, Tensor], Any]) -> Metric:
    defaults = {"title": name.upper(), "higher_is_better": True, "digits": 3, "unit": ""}
    described: dict[str, Any] = {key: getattr(function, key, x) for key, x in defaults.items()}
    return Metric(**described, function=function)


class PSNR:
    digits, unit = 2, "dB"

    def __call__(self, estimate: Tensor, truth: Tensor) -> float:
        return psnr(estimate, truth)


@dataclass
class SSIM:
    ssim_range: float = 1
    ssim_window: str = "uniform"

    def __call__(self, estimate: Tensor, truth: Tensor) -> float:
        return ssim(estimate, truth, self.ssim_range, gaussian=self.ssim_window == "gaussian")


def standard_metrics() -> dict[str, Metric]:
    return {"psnr": metric_of("psnr", PSNR()), "ssim": metric_of("ssim", SSIM())}


def psnr(estimate: Tensor, truth: Tensor) -> float:
    """-10 log10(MSE), for range 1."""
    error = (estimate - truth).square().mean()
    return float((-10 * error.log10()).clamp_max(HIGHEST_PSNR))


def ssim(estimate: Tensor, truth: Tensor, data_range: float = 1, gaussian: bool = False) -> float:
    """scikit-image's default: a 7x7 uniform window, sample covariance, and no border.

    With `gaussian`: an 11x11 Gaussian window, population covariance, and a border of zeros.
    """
    c1, c2 = (0.01 * data_range) ** 2, (0.03 * data_range) ** 2
    taps, unbiased = [1 / SSIM_WINDOW] * SSIM_WINDOW, SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
    if gaussian:
        offsets = torch.arange(-GAUSSIAN_RADIUS, GAUSSIAN_RADIUS + 1).double()
        taps, unbiased = (-((offsets / GAUSSIAN_SIGMA) ** 2) / 2).softmax(0).tolist(), 1
        estimate, truth = (F.pad(each, [GAUSSIAN_RADIUS] * 4) for each in (estimate, truth))
    mean_x, mean_y = _window_mean(estimate, taps), _window_mean(truth, taps)
    product, squares = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    covariance = unbiased * (_window_mean(estimate * truth, taps) - product)
    variances = unbiased * (_window_mean(estimate * estimate + truth * truth, taps) - squares)
    similarity = (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))
    return float(similarity.mean())


def _window_mean(image: Tensor, taps: list[float]) -> Tensor:
    for axis in (-2, -1):
        length = image.shape[axis] - len(taps) + 1
        total = taps[0] * image.narrow(axis, 0, length)
        for offset, tap in enumerate(taps[1:], 1):
            total.add_(image.narrow(axis, offset, length), alpha=tap)
        image = total
    return image
