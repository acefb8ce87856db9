"""Working on a frame a few rows at a time, which keeps the data in a processor's cache."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from polrr.polarization.resizing import resampling_matrix
from polrr.utils.hardware import is_eager_inference
from polrr.utils.parallel import core_by_core

STRIP_SAMPLES = 400_000
# Every strip starts at a multiple of this row, and so with the same pattern of sites.
ROW_MULTIPLE = 4


def by_strips(
    function: Callable[[int, int], Tensor], shape: tuple[int, int, int, int], like: Tensor
) -> Tensor:
    """The `(B, C, H, W)` image of which `function(top, bottom)` gives any rows.

    Gradients, graphs and GPUs are better served by one strip that is the whole frame.
    """
    batch, colours, height, width = shape
    if not (like.is_cpu and is_eager_inference()):
        return function(0, height)
    image = like.new_empty(batch, height, width, colours).permute(0, 3, 1, 2)
    # An even number of strips of one height keeps two cores equally busy.
    count = 2 * max(round(like.numel() / STRIP_SAMPLES / 2), 1)
    step = max(-(-height // (count * ROW_MULTIPLE)), 8) * ROW_MULTIPLE

    @torch.inference_mode()
    def fill(top: int) -> None:
        bottom = min(top + step, height)
        # A colour at a time, since torch is slow to copy three values at a time.
        for colour, rows in enumerate(function(top, bottom).unbind(1)):
            image[:, colour, top:bottom] = rows

    core_by_core(fill, range(0, height, step))
    return image


def window(x: Tensor, axis: int, start: int, stop: int, period: int = 1) -> Tensor:
    """From `start` to `stop` along an axis, whose first and last period repeat past its ends."""
    length = x.shape[axis]
    parts = [x.narrow(axis, 0, period)] * (-start // period)
    parts.append(x.narrow(axis, max(start, 0), min(stop, length) - max(start, 0)))
    if torch.compiler.is_exporting() or stop > length:
        sites = torch.arange(stop - length, device=x.device) % period + (length - period)
        parts.append(x.index_select(axis, sites))
    return torch.cat(parts, axis) if len(parts) > 1 else parts[0]


class RowInterpolation:
    """From maps with `grid` rows to any rows of `height`. Up to `margin` may lie past its ends."""

    def __init__(self, grid: int, height: int, margin: int, like: Tensor) -> None:
        self._grid, self._height, self._margin = grid, height, margin
        self._weights = window(resampling_matrix(grid, height, like), 0, -margin, height + margin)

    def between(self, start: int, stop: int) -> Callable[[Tensor], Tensor]:
        """The function from `(..., grid, W)` to `(..., stop - start, W)`."""
        weights, cells = self._weights.narrow(0, start + self._margin, stop - start), slice(None)
        if not torch.compiler.is_exporting():  # All other weights of a strip are 0.
            scale, reach = self._grid / self._height, max(self._grid / self._height, 1)
            first, last = ((row + 0.5) * scale - 0.5 for row in (start, stop - 1))
            cells = slice(max(math.floor(first - reach) + 1, 0), math.ceil(last + reach))
        return lambda maps: weights[:, cells] @ maps[..., cells, :]
