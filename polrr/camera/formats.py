"""The file formats that polrr reads, known by their content, with one decoder for each."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
from numpy.typing import NDArray

from polrr.camera import photographs, tiff
from polrr.camera.header import FULL_SCALE, TAG_KEYWORD, Header, Tag, white_of
from polrr.camera.packing import PixelFormat, raw_layout, read_raw
from polrr.camera.settings import Camera
from polrr.camera.video import VIDEO_SUFFIXES, open_video
from polrr.utils.errors import UserError
from polrr.utils.memory import fitting_in_memory

MOST_PIXELS = 64_000_000
SIGNATURES = {
    "PNG": rb"\x89PNG",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM",
    "PGM": rb"P[2356]\s",
    "JPEG": rb"\xff\xd8",
    "NPY": rb"\x93NUMPY",
}
SUFFIXES = {".png", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".jpg", ".jpeg", ".npy", ".raw"}
SUFFIXES |= VIDEO_SUFFIXES
# Files that may well hold captures, so that passing over them in silence would mislead.
UNREAD_SUFFIXES = {
    *(".npz", ".mat", ".h5", ".hdf5", ".fits", ".pt", ".bin", ".exr", ".hdr", ".pfm", ".webp"),
    *(".jp2", ".jxl", ".heic", ".gif"),
}
NOT_READ = (
    "it is not in a format that polrr reads (PNG, TIFF, JPEG, BMP, PGM, NPY, .raw, camera raw or"
    " lossless video)"
)
# Enough for any signature, and for a PGM's header with its comments.
OPENING_BYTES = 4096
PNG_BIT_DEPTH_AT = 24


def read_headers(path: Path, camera: Camera) -> Sequence[Header]:
    """One for each page."""
    with _explaining(path):
        if path.suffix.lower() == ".raw":
            return [_raw_header(path, camera)]
        if path.suffix.lower() in photographs.CAMERA_RAW_SUFFIXES:
            return [photographs.camera_raw_header(path)]
        if path.suffix.lower() in VIDEO_SUFFIXES:
            video = open_video(path)
            return [video.header] * len(video)
        with path.open("rb") as stream:
            opening = stream.read(OPENING_BYTES)
        name = next((name for name, mark in SIGNATURES.items() if re.match(mark, opening)), None)
        if not opening:
            raise UserError(f"{path} cannot be read: it is empty. Copy it again, or remove it.")
        if name is None:
            raise UserError(f"{path} cannot be read: {NOT_READ}. Convert it to one of those.")
        if name == "TIFF":
            return tiff.index_of(path).headers
        if name == "NPY":
            pages = _array_pages(path, camera)
            count, height, width, channels = pages.shape
            return [Header(name, height, width, channels, pages.dtype.name)] * count
        return [_picture_header(path, name, opening)]


def decode(
    path: Path, camera: Camera, page: int = 0, white_balance: tuple[float, ...] = ()
) -> NDArray[Any]:
    """One page's values, with any channels last. `white_balance` is for a camera raw file."""
    header = read_headers(path, camera)[page]
    if header.pixels > MOST_PIXELS:
        raise _too_large(path)
    with _explaining(path):
        if header.format == "raw":
            return read_raw(path, *_raw_layout(path, camera))
        if header.format == photographs.CAMERA_RAW:
            return photographs.develop_camera_raw(path, white_balance)
        if header.format == "video":
            return open_video(path).frame(page)
        if header.format == "TIFF":
            return tiff.read_page(path, page)
        if header.format == "NPY":
            return np.array(_array_pages(path, camera)[page])
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)
        if image is None:
            raise ValueError("it does not decode")
        if image.ndim == 2:
            return image
        return image[..., ::-1] if image.shape[2] == 3 else cv2.cvtColor(image, cv2.COLOR_BGRA2RGBA)


@contextmanager
def _explaining(path: Path) -> Iterator[None]:
    try:
        with fitting_in_memory(str(path)):
            yield
    except UserError:
        raise
    except PIL.Image.DecompressionBombError as error:
        raise _too_large(path) from error
    # Decoders meet damaged bytes with every kind of exception.
    except Exception as error:
        if cause := getattr(error, "strerror", None):
            raise UserError(f"{path} cannot be read: {cause}.") from error
        raise UserError(
            f"{path} cannot be read: it is cut short, damaged, or of a kind that polrr does not"
            f" read ({error}). Copy it again, or save it as a plain PNG or TIFF."
        ) from error


def _too_large(path: Path) -> UserError:
    return UserError(f"{path} is past the limit of 64 megapixels. Crop it into smaller images.")


def _raw_layout(path: Path, camera: Camera) -> tuple[PixelFormat, tuple[int, ...]]:
    return raw_layout(path, camera.pixel_format, camera.width, camera.height)


def _raw_header(path: Path, camera: Camera) -> Header:
    pixel_format, (height, width, *_) = _raw_layout(path, camera)
    white = white_of(pixel_format.bits) if camera.pixel_format and pixel_format.bits > 8 else None
    channels = 4 if pixel_format.interleaved else 1
    return Header("raw", height, width, channels, pixel_format.storage, white)


def _array_pages(path: Path, camera: Camera) -> NDArray[Any]:
    """Mapped, and not yet read."""
    return array_pages(np.load(path, mmap_mode="r"), camera, str(path))


def array_pages(array: NDArray[Any], camera: Camera, source: str) -> NDArray[Any]:
    """A view of it as `(pages, H, W, channels)`."""
    shape = array.shape
    if array.ndim == 3 and shape[2] > 4:
        is_rgb = shape[0] == 3 and camera.pages == "auto" and not camera.angles
        array = np.moveaxis(array, 0, -1)[None] if is_rgb else array[..., None]
    elif array.ndim in (2, 3):
        array = np.atleast_3d(array)[None]
    elif array.ndim == 4 and shape[:2] == (3, 4) and shape[3] > 4:
        array = np.moveaxis(array, 0, -1)  # Colour planes, as `polrr.read` gives them.
    elif array.ndim == 4 and shape[3] > 4:
        array = np.moveaxis(array, 1, -1)
    if array.ndim != 4 or not array.size:
        raise UserError(
            f"{source} holds a {array.dtype} array of shape {shape}, which is not an image. Give a"
            " mosaic as (height, width), or four angles as (height, width, 4)."
        )
    return array


def _picture_header(path: Path, name: str, opening: bytes) -> Header:
    with warnings.catch_warnings(action="ignore"), PIL.Image.open(path) as image:
        size, info = (image.height, image.width, len(image.getbands())), image.info
    tags = photographs.exif_tags(info.get("exif", b""))
    exif = photographs.parse_exif(tags)
    if name == "JPEG":
        return Header(name, *size, lossy=True, is_srgb=True, exif=exif)
    header = Header(name, *size, exif=exif._replace(quarter_turns=0))
    if name == "PNG":
        if text := info.get(TAG_KEYWORD):
            return replace(header, white=FULL_SCALE, tag=Tag.parse(text))
        is_srgb = "srgb" in info or photographs.says_srgb(info.get("icc_profile"), tags)
        return replace(header, storage=str(opening[PNG_BIT_DEPTH_AT]), is_srgb=is_srgb)
    if name == "PGM":
        kind, _, _, largest = re.sub(rb"#.*", b"", opening).split()[:4]
        # The decoder stretches 8-bit values that are written as text, and leaves the rest.
        is_stretched = kind in (b"P2", b"P3") and int(largest) < 256
        white = None if is_stretched or int(largest) in (255, FULL_SCALE) else int(largest)
        return replace(header, storage=largest.decode(), white=white)
    return header
