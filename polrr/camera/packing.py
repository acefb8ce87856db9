"""Headerless `.raw` dumps in the pixel formats of Lucid, FLIR, Basler and The Imaging Source."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from polrr.utils.errors import UserError

# By the ending of a format's name: the bits that a value takes up in the file.
BITS_STORED = {
    "8": 8,
    "16": 16,
    "14": 16,
    "12": 16,
    "10": 16,
    "12p": 12,
    "12packed": 12,
    "10packed": 12,
    "10p": 10,
}
FORMAT_NAME = re.compile(
    r"(?:polarized?|(?P<interleaved>polarizedangles_(?:0d_45d_90d_135d_)?))?"
    r"(?:mono|bayer(?P<corner>rg|gr|gb|bg))?(?:polarized)?(?P<storage>\d+[a-z]*)"
)
BAYER_BY_CORNER = {"rg": "RGGB", "gr": "GRBG", "gb": "GBRG", "bg": "BGGR"}
INTERLEAVED_NAME = "PolarizedAngles_0d_45d_90d_135d_Mono"


class PixelFormat(NamedTuple):
    storage: str
    bayer: str | None = None
    # Four values for each pixel, at 0, 45, 90 and 135 degrees, in place of a mosaic.
    interleaved: bool = False

    @property
    def bits(self) -> int:
        return int(self.storage[:2])


def parse_format(name: str) -> PixelFormat:
    match = FORMAT_NAME.fullmatch(name.lower())
    if not match or match["storage"] not in BITS_STORED:
        raise UserError(
            f"camera.pixel_format={name} is not a format that polrr reads. Give the camera's name"
            f" for a mosaic, such as PolarizeMono12p or PolarizedBayerBG8, or {INTERLEAVED_NAME}8."
            " Dolp, Aolp, ADI and Stokes formats do not hold the angles."
        )
    bayer = BAYER_BY_CORNER.get(match["corner"])
    return PixelFormat(match["storage"], bayer, bool(match["interleaved"]))


def unpack(packed: NDArray[np.uint8], storage: str) -> NDArray[np.uint16]:
    """`p` is a stream of bits, lowest first. `Packed` puts two pixels' low bits in one byte."""
    bits = PixelFormat(storage).bits
    groups = packed.reshape(-1, 5 if storage == "10p" else 3).astype(np.uint16).T
    if storage.endswith("packed"):
        first, shared, last = groups
        low = bits - 8
        mask = 2**low - 1
        pixels = [first << low | shared & mask, last << low | shared >> 4 & mask]
    else:
        starts = (divmod(start, 8) for start in range(0, 8 * len(groups), bits))
        pixels = [(groups[i] | groups[i + 1] << 8) >> shift & 2**bits - 1 for i, shift in starts]
    return np.stack(pixels, axis=1).ravel()


def raw_layout(
    path: Path, name: str | None, width: int, height: int
) -> tuple[PixelFormat, tuple[int, ...]]:
    """The format and shape that the settings and the file's size agree on."""
    size = path.stat().st_size
    formats = [parse_format(name)] if name else [PixelFormat(each) for each in ("8", "16", "12p")]
    for each in formats:
        # Software gives an interleaved frame's size either in its own pixels or in the sensor's.
        interleaved = [(height, width, 4), (height // 2, width // 2, 4)]
        for shape in interleaved if each.interleaved else [(height, width)]:
            if np.prod(shape) * BITS_STORED[each.storage] != 8 * size:
                continue
            if not name and each.storage == "12p":
                raise UserError(
                    f"{path} holds packed pixels, and there are two packings. Set"
                    " camera.pixel_format=PolarizeMono12p or PolarizeMono12Packed, as the camera"
                    " names it."
                )
            return each, shape
    raise UserError(
        f"{path}: {size:,} bytes is not a {width}x{height} frame in {name or '8, 12 or 16 bits'}."
        " Set camera.width, camera.height and camera.pixel_format to what the camera saved, such"
        f" as PolarizeMono10p or {INTERLEAVED_NAME}8."
    )


def read_raw(path: Path, pixel_format: PixelFormat, shape: tuple[int, ...]) -> NDArray[Any]:
    bits = BITS_STORED[pixel_format.storage]
    content = np.fromfile(path, "<u2" if bits == 16 else np.uint8)
    return (content if bits in (8, 16) else unpack(content, pixel_format.storage)).reshape(shape)
