"""What saturation did to a view's samples, and how much of it can be undone."""

from typing import NamedTuple

import torch
from torch import Tensor

from polrr.polarization.stokes import OVEREXPOSURE, imbalance
from polrr.utils.hardware import is_eager_inference


class Restored(NamedTuple):
    planes: Tensor  # (..., 4, h, w)
    # `(..., 3, h, w)`: where two or more angles saturated; there, the headroom of the darkest
    # angle; and where all four did. All are 0 where the planes can be trusted.
    losses: Tensor


def restore_saturated(planes: Tensor) -> Restored:
    """Three angles determine the fourth, as I0 + I90 = I45 + I135.

    With more than one saturated, that only gives a lower bound.
    """
    saturated = (planes - OVEREXPOSURE).clamp_min_(0).sign_()
    excess = imbalance(planes)
    missing = torch.cat([(-excess).clamp_min(0), excess.clamp_min(0)] * 2, dim=-3)
    count = saturated.sum(-3, keepdim=True)
    several = (count - 1).clamp(0, 1)
    headroom = several * (1 - planes.amin(-3, keepdim=True))
    losses = torch.cat([several, headroom, (count - 3).clamp_min(0)], dim=-3)
    return Restored(planes.addcmul(saturated, missing), losses)


class SaturatedColumns:
    """The columns of `(..., W)` that may hold a saturated sample, in whole tiles of `tile`.

    Few do, and on a CPU picking them out is quicker than passing over all. A GPU would have to
    wait for the answer, and a graph cannot hold it, so there all columns are taken.
    """

    def __init__(self, samples: Tensor, tile: int = 1) -> None:
        self._columns: Tensor | None = None
        if samples.is_cpu and is_eager_inference():
            peaks = samples.flatten(0, -2).amax(0).view(-1, tile).amax(1, keepdim=True)
            columns = (peaks > OVEREXPOSURE).expand(-1, tile).flatten().nonzero()[:, 0]
            self._columns = columns if 2 * len(columns) < samples.shape[-1] else None

    def __bool__(self) -> bool:
        return self._columns is None or len(self._columns) > 0

    def of(self, x: Tensor, step: int = 1) -> Tensor:
        """`x` has a column for every `step` of the samples'."""
        return x if self._columns is None else x.gather(-1, self._index(x, step))

    def replace(self, x: Tensor, values: Tensor) -> Tensor:
        return values if self._columns is None else x.scatter_(-1, self._index(x), values)

    def add(self, x: Tensor, values: Tensor) -> Tensor:
        return x + values if self._columns is None else x.scatter_add_(-1, self._index(x), values)

    def _index(self, x: Tensor, step: int = 1) -> Tensor:
        assert self._columns is not None
        return (self._columns[::step] // step).expand(*x.shape[:-1], -1)
