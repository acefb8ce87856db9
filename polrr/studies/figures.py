"""The paper's Figures 6 and 7, and the README's picture, computed by polrr's own code."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import tqdm

from polrr.camera.images import write_png
from polrr.evaluation.metrics import psnr
from polrr.evaluation.pictures import captioned, display, sheet
from polrr.losses import PNCCLoss
from polrr.models.vgg import VGG
from polrr.polarization.fresnel import pane_matrices
from polrr.simulation.glass import GlassSettings
from polrr.simulation.sensor import SensorSettings
from polrr.simulation.simulator import simulate
from polrr.utils.errors import import_extra
from polrr.utils.files import atomic_write

PAPER_INDEX = 1.7
ALPHAS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)


def degree_against_incidence(degrees: Tensor) -> dict[str, Tensor]:
    """The degree of polarization that a pane gives unpolarized light."""
    matrices = pane_matrices(degrees.deg2rad().cos(), torch.zeros_like(degrees), PAPER_INDEX)
    curves = (matrix[:, 1, 0].abs() / matrix[:, 0, 0] for matrix in matrices)
    return dict(zip(("reflected, R", "transmitted, T"), curves, strict=True))


@torch.no_grad()
def pncc_against_mixing(vgg: VGG, images: Tensor) -> dict[str, Tensor]:
    """PNCC(T + (1 - alpha) R, alpha R) (Eq. 8), averaged over `(N, 2, 1, H, W)` pairs (T, R)."""
    curves = {}
    for name, normalize in (("with normalization", True), ("without", False)):
        loss = PNCCLoss(vgg, normalize=normalize)
        pairs = tqdm(images[:, :, None], f"PNCC {name}", disable=None)
        values = [[loss(t + (1 - a) * r, a * r) for a in ALPHAS] for t, r in pairs]
        curves[name] = torch.tensor(values).mean(0)
    return curves


def plot(path: Path, x: Any, curves: dict[str, Tensor], x_label: str, y_label: str) -> None:
    figure = import_extra("matplotlib.figure", "figures").Figure((5, 3.4), layout="constrained")
    axes = figure.subplots()
    for name, values in curves.items():
        axes.plot(x, values, label=name)
    axes.set(xlabel=x_label, ylabel=y_label, ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend()
    with atomic_write(path) as stream:
        figure.savefig(stream, format="png", dpi=120)


def before_and_after(path: Path, model: nn.Module, scenes: Tensor, side: int) -> None:
    """Of the first nine simulated pairs, the one with the median score: a typical result."""
    glass = GlassSettings(strength=(0.5, 1.5), defocused=0)
    views = simulate(scenes, range(9), (side, side), glass, SensorSettings(raw_colour=0), "colour")
    frames, truths = views.shoot_mixture(), views.truth()["transmission"]
    estimate = model(frames)
    ranked = sorted(range(9), key=lambda index: psnr(estimate.transmission[index], truths[index]))
    tiles = {
        "Simulated input": estimate.transmission + estimate.reflection,
        "polrr": estimate.transmission,
        "True transmission": truths,
    }
    chosen = ranked[len(ranked) // 2]
    write_png(
        path, sheet([[captioned(display(x[chosen, :, None]), title) for title, x in tiles.items()]])
    )
