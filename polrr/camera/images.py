"""Image files to arrays and back. Arrays are `(H, W)`, RGB `(H, W, 3)` or angles `(H, W, 4)`."""

import zlib
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from polrr.camera.formats import decode
from polrr.camera.header import TAG_KEYWORD, Tag
from polrr.camera.settings import Camera
from polrr.polarization.tone import gamma_decode
from polrr.utils.errors import UserError
from polrr.utils.files import atomic_write

# A PNG's signature and its first chunk, which other chunks may follow.
PNG_HEADER_BYTES = 33
# Transparency is all or nothing in more of its pixels than this. An angle image is not.
ALPHA_SHARE = 0.9


def read_image(path: Path, camera: Camera, page: int = 0) -> NDArray[Any]:
    """The stored values of a grey or RGB picture."""
    image = as_image(decode(path, camera, page), str(path))
    return image[..., :3] if image.ndim == 3 else image


def as_image(array: NDArray[Any], source: str) -> NDArray[Any]:
    """Without transparency, and grey if its colour channels are equal."""
    channels = array.shape[2] if array.ndim == 3 else 1
    if array.ndim not in (2, 3) or channels > 4 or not array.size or array.dtype.kind not in "uif":
        raise UserError(
            f"{source} holds a {array.dtype} array of shape {array.shape}, which is not an image."
            " Save a mosaic as (height, width), or four angles as (height, width, 4)."
        )
    image = array.astype(array.dtype.newbyteorder("="), copy=False)
    if image.dtype.kind == "f" and not np.isfinite(image.max()):
        raise UserError(
            f"{source} contains NaN or infinite values. Replace them, or export it again."
        )
    if image.ndim == 2:
        return image
    if channels in (2, 4) and _ends_in_alpha(image):
        image = image[..., :-1]
    if image.shape[2] == 2:
        raise UserError(f"{source} has two channels, and at least three angles are needed.")
    return image[..., 0] if image.shape[2] < 4 and _is_grey(image) else image


def _subsampled(image: NDArray[Any]) -> NDArray[Any]:
    """About 100 pixels a side. Odd steps visit every site of a mosaic."""
    return image[:: image.shape[0] // 100 | 1, :: image.shape[1] // 100 | 1]


def _ends_in_alpha(image: NDArray[Any]) -> bool:
    sample = _subsampled(image)
    first, last = sample[..., 0], sample[..., -1]
    shares = [((each == 0) | (each == last.max())).mean() for each in (first, last)]
    return bool(
        shares[1] > max(ALPHA_SHARE, shares[0]) or ((last > first).all() and not np.ptp(last))
    )


def _is_grey(image: NDArray[Any]) -> bool:
    return all(
        np.array_equal(part[..., 0], part[..., channel])
        for part in (_subsampled(image), image)
        for channel in range(1, image.shape[2])
    )


def channels_first(image: NDArray[Any]) -> Tensor:
    """`(H, W)` or `(H, W, C)` to float `(C, H, W)`, with the values as they are."""
    return torch.from_numpy(np.atleast_3d(image).transpose(2, 0, 1).astype(np.float32, order="C"))


def to_picture(image: NDArray[Any], source: Path) -> Tensor:
    """An ordinary image, which fills its type's range, as `(C, H, W)` from 0 to 1."""
    if image.dtype in (np.uint8, np.uint16):
        return channels_first(image) / np.iinfo(image.dtype).max
    if image.dtype.kind != "f" or image.mean() > 1:
        raise UserError(f"{source} has an unknown range. Save 8 or 16 bits, or floats from 0 to 1.")
    return channels_first(image)


def read_photograph(path: Path) -> Tensor:
    """A gamma-coded image as linear RGB, `(3, H, W)`."""
    return gamma_decode(to_picture(read_image(path, Camera()), path)).expand(3, -1, -1)


def quantize(values: Tensor, dtype: torch.dtype = torch.uint16) -> NDArray[Any]:
    """Values from 0 to 1 as integers that span `dtype`."""
    return values.clamp(0, 1).mul_(torch.iinfo(dtype).max).round_().cpu().to(dtype).numpy()


def write_png(path: Path, image: NDArray[Any], tag: Tag | None = None) -> None:
    """Write integers of shape `(C, H, W)`, with one channel or RGB."""
    encoded, content = cv2.imencode(".png", image[::-1].transpose(1, 2, 0))
    assert encoded
    with atomic_write(path) as stream:
        stream.write(content[:PNG_HEADER_BYTES].data)
        if tag:
            text = f"{TAG_KEYWORD}\0{tag}".encode()
            chunk = b"tEXt" + text
            stream.write(len(text).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4))
        stream.write(content[PNG_HEADER_BYTES:].data)
