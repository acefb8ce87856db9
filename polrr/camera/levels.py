"""The value that means white in a frame: from a setting, the header, or the frame's own values."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from polrr.camera.header import FULL_SCALE, Header, white_of
from polrr.camera.settings import Camera
from polrr.utils.errors import UserError

# Sony's sensors give 12 bits, which is assumed wherever the values allow it.
USUAL_BITS = 12
SENSOR_BITS = (8, 10, 12, 14)
# Hot pixels, or a counter that the camera stamps on a frame, can lie above white: this many in
# any frame, and one more for each so many values.
STRAYS, VALUES_PER_STRAY = 16, 4000
# With fewer distinct values, their spacing can be chance.
FEWEST_LEVELS = 4


class Scale(NamedTuple):
    white: float
    description: str
    is_assumed: bool = False
    # The frame's brightest value if it bears on the camera's other frames, and otherwise 0.
    top: int = 0

    def settled_by(self, others: Iterable[Scale]) -> Scale:
        """An assumed scale gives way to that of the brightest other frame."""
        if not self.is_assumed:
            return self
        return max([self, *others], key=lambda each: each.top)._replace(is_assumed=True)


def sample_rows(values: NDArray[Any], size: int) -> NDArray[Any]:
    """About `size` values, in whole rows of each image. Odd steps visit every site of a mosaic."""
    step = values.size // size | 1
    is_one_image = values.ndim == 2 or values.shape[2:] == (3,)
    rows = values[step // 2 :: step] if is_one_image else values[:, step // 2 :: step]
    return (rows if rows.size else values).ravel()


def find_scale(sample: NDArray[Any], header: Header, camera: Camera, source: str) -> Scale:
    """`sample` is a result of `sample_rows`."""
    if camera.white_level is not None:
        return Scale(camera.white_level, f"white at {camera.white_level:g}")
    strays = min(STRAYS + sample.size // VALUES_PER_STRAY, sample.size // 8)

    def fits(white: float) -> bool:
        return bool(np.count_nonzero(sample > white) <= strays)

    # A pixel format's name is a setting too, and leaves the bit depth no choice.
    if header.white and (not camera.bit_depth or header.format == "raw") and fits(header.white):
        bits = int(header.white).bit_length()
        is_usual = header.white in (white_of(bits), 2**bits - 1)
        return Scale(header.white, f"{bits} bits" if is_usual else f"white at {header.white:g}")
    if sample.dtype == np.uint8:
        return Scale(255, "8 bits")
    if sample.dtype == np.uint16:
        return _sixteen_bit_scale(sample, strays, camera.bit_depth)
    if sample.dtype.kind == "f" and fits(1):
        return Scale(1, "floats from 0 to 1")
    raise UserError(
        f"{source} holds {sample.dtype} values up to {sample.max():g}, and nothing says which is"
        " white. Set camera.white_level to the value of a saturated pixel, such as 4095."
    )


def _sixteen_bit_scale(sample: NDArray[np.uint16], strays: int, bit_depth: int | None) -> Scale:
    counts = cv2.calcHist([sample], [0], None, [2**16], [0, 2**16]).ravel()
    levels = np.flatnonzero(counts > 0)
    levels = levels[counts[levels][::-1].cumsum()[::-1] > strays]
    top, bits = int(levels[-1]), bit_depth or USUAL_BITS
    if _is_aligned_high(levels, bits):
        return Scale(FULL_SCALE, f"{bits} bits aligned high")

    saturates = top + 1 in (2**each for each in SENSOR_BITS) and counts[top] > STRAYS
    if saturates and not bit_depth:
        bits = top.bit_length()
    is_assumed = not (bit_depth or saturates or top >= 2 ** SENSOR_BITS[-1])
    if top < 2**bits and bits < 16:
        return Scale(white_of(bits), f"{bits} bits aligned low", is_assumed, top)
    # A blank frame, or one that software stretched to 16 bits, says nothing about the camera.
    is_dense = len(levels) >= FEWEST_LEVELS and np.median(np.diff(levels)) < 2 ** (15 - USUAL_BITS)
    return Scale(FULL_SCALE, "16 bits", is_assumed and bool(is_dense), top if is_dense else 0)


def _is_aligned_high(levels: NDArray[np.intp], bits: int) -> bool:
    """Such values are multiples of a step, or one off where software has rescaled them."""
    step = 2 ** (16 - bits)
    slack = 1 if step >= 8 else 0
    on_lattice = (levels + slack) % step <= 2 * slack
    return bool(step > 1 and on_lattice.sum() >= FEWEST_LEVELS and on_lattice.mean() > 0.9)
