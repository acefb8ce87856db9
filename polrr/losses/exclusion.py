"""The exclusion loss of Zhang et al. 2018."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.losses.pixel import IMAGE_AXES

SCALES = 3


class ExclusionLoss(nn.Module):
    """Low when two layers have no edges in common.

    The mean over three scales and both axes of mean(f(dT)^2 f(k dR)^2)^(1/4), where
    f = 2 sigmoid - 1. With `balance`, k = 2 mean|dT| / mean|dR|; otherwise k = 1.
    """

    all_colours = True

    def __init__(self, balance: bool = True) -> None:
        super().__init__()
        self.balance = balance

    def forward(self, first: Tensor, second: Tensor, mask: Tensor | float = 1) -> Tensor:
        visible = torch.ones_like(first) * mask
        terms = []
        for _ in range(SCALES):
            terms += [
                self._overlap(first, second, visible, axis)
                for axis in (-1, -2)
                if first.shape[axis] > 1
            ]
            first, second, visible = (
                F.avg_pool2d(x, 2, ceil_mode=True) for x in (first, second, visible)
            )
        return torch.stack(terms).mean()

    def _overlap(self, first: Tensor, second: Tensor, visible: Tensor, axis: int) -> Tensor:
        # Masking the images instead would give both the same edge around each masked region.
        length = first.shape[axis] - 1
        both_visible = visible.narrow(axis, 0, length) * visible.narrow(axis, 1, length)
        edges, others = (image.diff(dim=axis) * both_visible for image in (first, second))
        if self.balance:
            strength, other_strength = (x.abs().mean(IMAGE_AXES, True) for x in (edges, others))
            others = others * 2 * strength / (other_strength + 1e-8)
        product = (edges / 2).tanh() * (others / 2).tanh()
        return (product.square().mean(IMAGE_AXES) + 1e-20) ** 0.25
