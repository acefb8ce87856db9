"""The contract between every method and the rest of polrr."""

from collections.abc import Callable, Iterator
from functools import cached_property

import torch
from torch import Tensor

from polrr.polarization.stokes import mean_of_angles

LAYERS = ("transmission", "reflection")


class Separation:
    """A mixture's layers, each `(B, C, H, W)`: the mean of the four angles, in linear light.

    It unpacks to those two. Further outputs, of any size, travel by name in `named`. R may be
    given as a function, which is called when R is first asked for.
    """

    def __init__(
        self,
        transmission: Tensor,
        reflection: Tensor | Callable[[], Tensor] | None = None,
        **named: Tensor,
    ) -> None:
        self.transmission = transmission
        self._reflection = reflection
        self.named = named

    @cached_property
    def reflection(self) -> Tensor | None:
        return self._reflection() if callable(self._reflection) else self._reflection

    def __iter__(self) -> Iterator[Tensor | None]:
        return iter((self.transmission, self.reflection))

    def __repr__(self) -> str:
        shapes = (f"{name}={tuple(x.shape)}" for name, x in (self.layers | self.named).items())
        return f"Separation({', '.join(shapes)})"

    @property
    def layers(self) -> dict[str, Tensor]:
        """T, and R if there is one."""
        pairs = zip(LAYERS, (self.transmission, self.reflection), strict=True)
        return {name: layer for name, layer in pairs if layer is not None}

    def map_layers(self, function: Callable[[Tensor], Tensor]) -> Separation:
        return Separation(*map(function, self.layers.values()), **self.named)


def separate_each(planes: Tensor, find_reflection: Callable[[Tensor], Tensor]) -> Separation:
    """For methods that find R `(H, W)` in one image `(4, H, W)` on the CPU; then T = M - R."""
    mixed = mean_of_angles(planes)
    reflection = torch.stack([find_reflection(each) for each in planes.cpu()])[:, None].to(mixed)
    reflection = reflection.nan_to_num().clamp_min(0).minimum(mixed)
    return Separation(mixed - reflection, reflection)
