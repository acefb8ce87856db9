"""What one forward pass trains on, or is scored on."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from polrr.data.example import Layers
from polrr.polarization.frames import Frames, join_colours, join_frames
from polrr.polarization.stokes import exposure_mask


@dataclass(frozen=True)
class Batch:
    """Targets and mask are `(B, C, H, W)`, each at the resolution of the planes or the sensor."""

    frames: Frames
    # Whichever are known: `transmission`, `reflection`, and any other that a loss term names.
    targets: dict[str, Tensor]
    # 1 where the targets can be trusted.
    mask: Tensor
    names: list[str]

    @classmethod
    def of_layers(cls, name: str, layers: Layers, wanted: Collection[str] = ()) -> Batch:
        """A target `NAME_planes`, a layer's angles as `(B, 4 C, H, W)`, is made only if wanted."""
        truths = {key: layer for key, layer in layers.items() if key != "mixed"}
        targets = {key: layer.intensity() for key, layer in truths.items()}
        for key, layer in truths.items():
            if f"{key}_planes" in wanted and layer.samples.shape[2] == 4:
                targets[f"{key}_planes"] = layer.planes().flatten(1, 2)
        return cls(layers["mixed"], targets, well_exposed(layers["mixed"]), [name])

    def to(self, device: torch.device) -> Batch:
        return self._map(lambda tensor: tensor.to(device, non_blocking=True))

    def pinned(self) -> Batch:
        return self._map(lambda tensor: tensor.contiguous().pin_memory())

    def _map(self, function: Callable[[Tensor], Tensor]) -> Batch:
        targets = {name: function(target) for name, target in self.targets.items()}
        frames, mask = self.frames.map(function), function(self.mask)
        return replace(self, frames=frames, targets=targets, mask=mask)


def well_exposed(frames: Frames) -> Tensor:
    """O (Eq. 6) for each colour, as `(B, C, H, W)`."""
    return exposure_mask(frames.planes())[:, :, 0]


def join_batches(batches: Sequence[Batch]) -> Batch:
    """Batches of one size as one, with the targets that all of them have."""
    if len(batches) == 1:
        return batches[0]
    shared = [key for key in batches[0].targets if all(key in each.targets for each in batches)]
    return Batch(
        join_frames([batch.frames for batch in batches]),
        {key: join_colours([batch.targets[key] for batch in batches]) for key in shared},
        join_colours([batch.mask for batch in batches]),
        [name for batch in batches for name in batch.names],
    )
