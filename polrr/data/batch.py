"""What one forward pass trains on."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F


class Batch(NamedTuple):
    mixed: Tensor  # (B, 4, H, W)
    reflection: Tensor  # (B, 1, H, W)
    transmission: Tensor  # (B, 1, H, W)
    names: list[str]

    def to(self, device: torch.device) -> "Batch":
        mixed, reflection, transmission = (x.to(device, non_blocking=True) for x in self[:3])
        return Batch(mixed, reflection, transmission, self.names)

    def pinned(self) -> "Batch":
        mixed, reflection, transmission = (x.pin_memory() for x in self[:3])
        return Batch(mixed, reflection, transmission, self.names)


def join_batches(batches: list[Batch]) -> Batch:
    """Smaller images are padded with saturated pixels, where O = 0 and no loss looks."""
    if len(batches) == 1:
        return batches[0]
    height, width = (max(batch.mixed.shape[axis] for batch in batches) for axis in (2, 3))

    def join(images: list[Tensor], fill: float) -> Tensor:
        sides = [(0, width - image.shape[3], 0, height - image.shape[2]) for image in images]
        return torch.cat([F.pad(*each, value=fill) for each in zip(images, sides, strict=True)])

    return Batch(
        join([batch.mixed for batch in batches], 1),
        join([batch.reflection for batch in batches], 0),
        join([batch.transmission for batch in batches], 0),
        [name for batch in batches for name in batch.names],
    )
