"""The eight flips and quarter turns of a view, applied as the light itself would change."""

from typing import NamedTuple

from torch import Tensor


class Symmetry(NamedTuple):
    """A left-right mirror, if any, followed by quarter turns."""

    mirror: bool
    turns: int

    def of_image(self, image: Tensor) -> Tensor:
        """Move the pixels of `(..., H, W)`."""
        if self.mirror:
            image = image.flip(-1)
        # Spelled out because ONNX has no rot90.
        for _ in range(self.turns):
            image = image.flip(-1).transpose(-2, -1)
        return image

    @property
    def angle_order(self) -> list[int]:
        """Where each new plane comes from: a mirror negates angles, and a turn adds 90 degrees."""
        sign = -1 if self.mirror else 1
        return [(sign * index + 2 * self.turns) % 4 for index in range(4)]

    def of_planes(self, planes: Tensor) -> Tensor:
        """Move the pixels and the angles of `(..., 4, H, W)`."""
        return self.of_image(planes[..., self.angle_order, :, :])

    def inverse(self) -> Symmetry:
        return self if self.mirror else Symmetry(False, -self.turns % 4)


SYMMETRIES = tuple(Symmetry(mirror, turns) for mirror in (False, True) for turns in range(4))
