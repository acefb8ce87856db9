"""Image files to arrays and back. Arrays are `(H, W)` or RGB `(H, W, 3)`."""

import warnings
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import PIL.Image
import tifffile
import torch
from numpy.typing import NDArray
from torch import Tensor

from polrr.camera.packing import read_raw
from polrr.camera.settings import Camera
from polrr.errors import UserError
from polrr.files import atomic_write
from polrr.polarization.tone import gamma_decode

MOST_PIXELS = 64_000_000
TIFF_SUFFIXES = {".tif", ".tiff"}
SUFFIXES = {".png", ".bmp", ".pgm", ".ppm", ".npy", ".raw", ".jpg", ".jpeg", *TIFF_SUFFIXES}


class Header(NamedTuple):
    pixels: int
    pages: int = 1
    lossy: bool = False
    is_colour: bool = False


def read_header(path: Path, camera: Camera) -> Header:
    """What can be known without decoding. Refuses images past `MOST_PIXELS`."""
    try:
        header = _parse_header(path, camera)
    except PIL.Image.DecompressionBombError:
        header = Header(MOST_PIXELS + 1)
    except (OSError, ValueError, EOFError, IndexError) as error:
        raise _unreadable(path, getattr(error, "strerror", None)) from error
    if header.pixels > MOST_PIXELS:
        raise UserError(f"{path} is past the limit of 64 megapixels. Crop it into smaller images.")
    return header


def _parse_header(path: Path, camera: Camera) -> Header:
    if path.suffix.lower() == ".raw":
        return Header(camera.width * camera.height)
    if path.suffix.lower() == ".npy":
        return Header(int(np.prod(sorted(np.load(path, mmap_mode="r").shape)[-2:])))
    with path.open("rb") as stream:
        # Pillow cannot open every TIFF that OpenCV can decode, such as one of 64-bit floats.
        if stream.peek(2)[:2] in (b"II", b"MM"):
            with tifffile.TiffFile(stream) as tiff:
                page = tiff.pages.first
                lossy = page.compression == tifffile.COMPRESSION.JPEG
                pixels = page.imagewidth * page.imagelength
                return Header(pixels, len(tiff.pages), lossy, page.samplesperpixel > 2)
        with warnings.catch_warnings(action="ignore"), PIL.Image.open(stream) as image:
            lossy = image.format in ("JPEG", "MPO")
            return Header(image.width * image.height, 1, lossy, image.mode.startswith("RGB"))


def read_image(path: Path, camera: Camera, page: int = 0) -> NDArray[Any]:
    """The stored values. An image whose colour channels are equal comes back grey."""
    read_header(path, camera)
    if path.suffix.lower() == ".raw":
        return read_raw(path, camera.pixel_format, camera.width, camera.height)
    if path.suffix.lower() == ".npy":
        image = np.load(path)
        image = image.astype(image.dtype.newbyteorder("="), copy=False)
    else:
        image = _decode(path, page)
    if image.ndim == 3 and image.shape[2] in (1, 3) and _channels_are_equal(image):
        image = image[..., 0]
    if image.ndim < 2 or image.shape[2:] not in ((), (3,)) or image.dtype.kind not in "uif":
        raise UserError(
            f"{path} holds a {image.dtype} array of shape {image.shape}, which is not an image."
            " Save a mosaic as (height, width), or one file per angle."
        )
    if image.dtype.kind == "f" and not np.isfinite(image).all():
        raise UserError(
            f"{path} contains NaN or infinite values. Replace them, or export it again."
        )
    return image


def _decode(path: Path, page: int) -> NDArray[Any]:
    encoded = np.memmap(path, np.uint8, mode="r")
    decoded, pages = cv2.imdecodemulti(encoded, cv2.IMREAD_UNCHANGED, range=(page, page + 1))
    if not decoded:
        raise _unreadable(path)
    return pages[0][..., 2::-1] if pages[0].ndim == 3 else pages[0]


def _channels_are_equal(image: NDArray[Any]) -> bool:
    others = range(1, image.shape[2])
    return all(np.array_equal(image[..., 0], image[..., i], equal_nan=True) for i in others)


def _unreadable(path: Path, cause: str | None = None) -> UserError:
    cause = cause or "it is corrupt, truncated or not an image"
    return UserError(f"{path} cannot be read: {cause}. Copy it again, or remove it.")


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
    """A gamma-coded image as linear, grey `(1, H, W)`."""
    return gamma_decode(to_picture(read_image(path, Camera()), path)).mean(0, keepdim=True)


def quantize(values: Tensor, dtype: torch.dtype = torch.uint16) -> NDArray[Any]:
    """Values from 0 to 1 as integers that span `dtype`."""
    return values.clamp(0, 1).mul_(torch.iinfo(dtype).max).round_().cpu().to(dtype).numpy()


def write_png(path: Path, image: NDArray[Any]) -> None:
    """Write integers of shape `(C, H, W)`, with one channel or RGB."""
    encoded, content = cv2.imencode(".png", image[::-1].transpose(1, 2, 0))
    assert encoded
    with atomic_write(path) as stream:
        stream.write(content.data)
