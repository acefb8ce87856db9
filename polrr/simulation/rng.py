"""Random draws for a batch, in which each sample depends on its own seed alone."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

SCALARS_PER_SAMPLE = 384


class BatchRNG:
    """Every method draws for each sample, on the device, without waiting for it."""

    def __init__(self, seeds: Sequence[int], device: torch.device) -> None:
        self.device = device
        self._generators = [torch.Generator(device).manual_seed(seed) for seed in seeds]
        # Drawn ahead in one call a sample, as each call is a kernel launch on a GPU.
        rows = [
            torch.rand(SCALARS_PER_SAMPLE, generator=generator, device=device)
            for generator in self._generators
        ]
        self._unused = torch.stack(rows)[..., None, None]

    def uniform(self, low: float = 0, high: float = 1, count: int = 1) -> Tensor:
        """`(B, count, 1, 1)`, like all the scalar draws, so that it scales a batch of images."""
        drawn, self._unused = self._unused.narrow(1, 0, count), self._unused[:, count:]
        return low + (high - low) * drawn

    def log_uniform(self, low: float, high: float, count: int = 1) -> Tensor:
        return self.uniform(math.log(low), math.log(high), count).exp()

    def chance(self, probability: Tensor | float, count: int = 1) -> Tensor:
        return self.uniform(count=count) < probability

    def index(self, count: int) -> Tensor:
        """`(B,)` integers below `count`."""
        return self.uniform(0, count).flatten().long().clamp_max(count - 1)

    def normal(self, *shape: int) -> Tensor:
        """`(B, *shape)`."""
        return torch.stack(
            [torch.randn(shape, generator=each, device=self.device) for each in self._generators]
        )
