"""Headerless `.raw` dumps in the pixel formats of Lucid, FLIR and Basler."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from polrr.errors import UserError

BITS_STORED = {"8": 8, "12p": 12, "12packed": 12, "12": 16, "16": 16}
FORMAT_NAME = re.compile(r"(?:polarizemono|polarized|mono|bayerrg(?:polarized)?)(\d+\w*)")


def storage_of(pixel_format: str) -> str:
    """The part of a vendor's name that says how pixels are stored, such as `12p`."""
    match = FORMAT_NAME.fullmatch(pixel_format.lower())
    if not match or match[1] not in BITS_STORED:
        raise UserError(
            f"camera.pixel_format={pixel_format} is not a mosaic format that polrr reads. Use"
            " PolarizeMono, Polarized, Mono or BayerRGPolarized followed by 8, 12, 16, 12p or"
            " 12Packed. Dolp, Aolp, Stokes and PolarizedAngles formats hold no mosaic."
        )
    return match[1]


def unpack_12_bits(packed: NDArray[np.uint8], storage: str) -> NDArray[np.uint16]:
    """Two pixels from every three bytes, in the order `12p` or `12packed`."""
    first, shared, last = packed.reshape(-1, 3).astype(np.uint16).T
    low_half = shared & 15
    even = first | low_half << 8 if storage == "12p" else first << 4 | low_half
    return np.stack([even, last << 4 | shared >> 4], axis=1).ravel()


def read_raw(
    path: Path, pixel_format: str | None, width: int, height: int
) -> NDArray[np.uint8] | NDArray[np.uint16]:
    size = path.stat().st_size
    fitting = [name for name, bits in BITS_STORED.items() if width * height * bits == 8 * size]
    storage = storage_of(pixel_format) if pixel_format else next(iter(fitting), "")
    if storage not in fitting:
        raise UserError(
            f"{path}: {size:,} bytes is not a {width}x{height} frame in"
            f" {pixel_format or 'any known pixel format'}. Set camera.width, camera.height and"
            " camera.pixel_format to what the camera saved."
        )
    if BITS_STORED[storage] == 12:
        if not pixel_format:
            raise UserError(
                f"{path} holds packed 12-bit pixels, and there are two packings. Set"
                " camera.pixel_format=PolarizeMono12p or camera.pixel_format=PolarizeMono12Packed."
            )
        pixels = unpack_12_bits(np.fromfile(path, np.uint8), storage)
        return pixels.reshape(height, width) * np.uint16(16)
    return np.fromfile(path, np.uint8 if storage == "8" else "<u2").reshape(height, width)
