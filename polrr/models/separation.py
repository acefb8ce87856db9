"""The contract between every method and the rest of polrr."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from polrr.polarization.stokes import mean_of_angles


class Separation(NamedTuple):
    """A mixture's layers, each `(B, 1, H, W)`: the mean of the four angles, in linear light."""

    transmission: Tensor
    reflection: Tensor | None = None


def separate_each(planes: Tensor, find_reflection: Callable[[Tensor], Tensor]) -> Separation:
    """For methods that find R `(H, W)` in one image `(4, H, W)` on the CPU; then T = M - R."""
    mixed = mean_of_angles(planes)
    reflection = torch.stack([find_reflection(each) for each in planes.cpu()])[:, None].to(mixed)
    reflection = reflection.nan_to_num().clamp_min(0).minimum(mixed)
    return Separation(mixed - reflection, reflection)
