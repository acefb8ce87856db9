"""Random draws for a batch, in which each sample depends on its own seed alone."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

SCALARS_PER_SAMPLE = 96


class Dice:
    """Every method returns one draw per sample, on the device, without waiting for it."""

    def __init__(self, seeds: Sequence[int], device: torch.device) -> None:
        self.device = device
        self._generators = [torch.Generator(device).manual_seed(seed) for seed in seeds]
        # Drawn ahead in one call a sample, as each call is a kernel launch on a GPU.
        rows = [
            torch.rand(SCALARS_PER_SAMPLE, generator=generator, device=device)
            for generator in self._generators
        ]
        self._scalars = iter(torch.stack(rows, dim=1))

    def uniform(self, low: float = 0, high: float = 1) -> Tensor:
        """`(B, 1, 1, 1)`, like all the scalar draws, so that it scales a batch of images."""
        return (low + (high - low) * next(self._scalars)).view(-1, 1, 1, 1)

    def log_uniform(self, low: float, high: float) -> Tensor:
        return self.uniform(math.log(low), math.log(high)).exp()

    def chance(self, probability: float) -> Tensor:
        return self.uniform() < probability

    def index(self, count: int) -> Tensor:
        """`(B,)` integers below `count`."""
        return self.uniform(0, count).flatten().long().clamp_max(count - 1)

    def normal(self, *shape: int) -> Tensor:
        """`(B, *shape)`."""
        return torch.stack(
            [torch.randn(shape, generator=each, device=self.device) for each in self._generators]
        )
