"""The contract between every method and the rest of polrr."""

from typing import NamedTuple

from torch import Tensor


class Separation(NamedTuple):
    """The layers of a mixture, each `(B, 1, H, W)`: the mean of the four angles, in linear light."""

    transmission: Tensor
    reflection: Tensor | None = None
