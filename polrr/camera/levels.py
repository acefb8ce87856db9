"""The value that means white in a file, found from the values that occur in it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polrr.camera.packing import storage_of
from polrr.camera.settings import Camera
from polrr.errors import UserError

FULL_SCALE = 65535


class Scale(NamedTuple):
    white: float
    description: str


SIXTEEN_BITS = Scale(FULL_SCALE, "16 bits")


def scene_scales(images: list[NDArray[Any]], sources: list[str], camera: Camera) -> list[Scale]:
    """The scale of each shot of one scene.

    A dark shot that uses all 16 bits looks low-aligned, so one bright shot settles the rest.
    """
    scales = [_scale(image, source, camera) for image, source in zip(images, sources, strict=True)]
    if SIXTEEN_BITS not in scales:
        return scales
    return [SIXTEEN_BITS if scale == _low_aligned(camera) else scale for scale in scales]


def _scale(image: NDArray[Any], source: str, camera: Camera) -> Scale:
    if camera.white_level is not None:
        return Scale(camera.white_level, f"white at {camera.white_level:g}")
    if image.dtype == np.uint8:
        return Scale(255, "8 bits")
    if image.dtype == np.uint16:
        return _alignment(image, source, camera)
    if image.dtype.kind == "f" and image.max() <= 1:
        return Scale(1, "floats from 0 to 1")
    raise UserError(
        f"{source} holds {image.dtype} values up to {image.max():g}, and nothing says which is"
        " white. Set camera.white_level to the value of a saturated pixel, such as 4095."
    )


def _low_aligned(camera: Camera) -> Scale:
    # Not 4095: a frame must read the same as its high-aligned copy, which is 16 times larger.
    white = FULL_SCALE / 2 ** (16 - camera.bit_depth)
    return Scale(white, f"{camera.bit_depth} bits aligned low")


def _alignment(image: NDArray[np.uint16], source: str, camera: Camera) -> Scale:
    step = 2 ** (16 - camera.bit_depth)
    if step == 1:
        return SIXTEEN_BITS
    high_aligned = Scale(FULL_SCALE, f"{camera.bit_depth} bits aligned high")
    fits_low = image.max() < 2**camera.bit_depth
    if camera.pixel_format and source.lower().endswith(".raw"):
        low = fits_low and storage_of(camera.pixel_format) == "12"
        return _low_aligned(camera) if low else high_aligned

    # An odd stride visits every site of the mosaic.
    sample = image.ravel()[:: image.size // 100_000 | 1]
    occurring = np.flatnonzero(np.bincount(sample))
    # High-aligned values are multiples of the step, or one off where software has rescaled them.
    slack = 1 if step >= 8 else 0
    if ((occurring + slack) % step <= 2 * slack).all():
        return high_aligned
    return _low_aligned(camera) if fits_low else SIXTEEN_BITS
