"""TIFFs as the sensor stored them, one page at a time. An orientation tag is not applied."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from numpy.typing import NDArray

from polrr.camera.header import Header
from polrr.camera.photographs import parse_exif, says_srgb
from polrr.utils.files import file_state

LOSSY = (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG, tifffile.COMPRESSION.JPEG_LOSSY)


class Index(NamedTuple):
    """The pages of a file, without its thumbnails."""

    headers: list[Header]
    # Where each one's description lies. ImageJ describes only the first in a file past 4 GiB,
    # and the rest follow its pixels.
    offsets: list[int]


def index_of(path: Path) -> Index:
    return _index(path.absolute(), file_state(path))


@lru_cache(maxsize=64)
def _index(path: Path, state: object) -> Index:
    """Pages are a linked list. Walking it for each of them would take quadratic time."""
    index = Index([], [])
    with tifffile.TiffFile(path) as tiff:
        for page in tiff.pages:
            if not page.aspage().is_reduced or len(tiff.pages) == 1:
                index.headers.append(_header(page.aspage()))
                index.offsets.append(page.offset)
        if not index.offsets:
            raise ValueError("it has no pages")
        if len(tiff.pages) == 1 and (series := tiff.series[0]).is_truncated:
            return Index(index.headers * (series.size // tiff.pages.first.size), index.offsets)
    return index


def _header(page: tifffile.TiffPage) -> Header:
    white = None
    if page.sampleformat == tifffile.SAMPLEFORMAT.UINT:
        stated = int(np.max(page.tags.valueof("MaxSampleValue", 2**page.bitspersample - 1)))
        # Some programs write the brightest value that occurs, which says nothing about white.
        white = stated if stated in (2**bits - 1 for bits in range(9, 16)) else None
    size = page.imagelength, page.imagewidth, page.samplesperpixel
    tags = page.tags.valueof("ExifTag", {})
    is_srgb = says_srgb(page.tags.valueof("InterColorProfile"), tags)
    lossy = page.compression in LOSSY
    return Header("TIFF", *size, str(page.dtype), white, lossy, is_srgb, exif=parse_exif(tags))


def read_page(path: Path, index: int) -> NDArray[Any]:
    offsets = index_of(path).offsets
    with tifffile.TiffFile(path) as tiff:
        tiff.filehandle.seek(offsets[min(index, len(offsets) - 1)])
        page = tifffile.TiffPage(tiff, index)
        if index >= len(offsets):
            assert page.dtype is not None
            tiff.filehandle.seek(page.dataoffsets[0] + index * page.nbytes)
            image = tiff.filehandle.read_array(tiff.byteorder + page.dtype.char, page.size)
            image = image.reshape(page.shape)
        else:
            image = page.asarray()
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and image.dtype == np.uint8:
            assert page.colormap is not None
            return (page.colormap.T >> 8).astype(np.uint8)[image]
    if page.photometric == tifffile.PHOTOMETRIC.MINISWHITE:
        image = (1 if image.dtype.kind == "f" else 2**page.bitspersample - 1) - image
    return np.moveaxis(image, 0, -1) if page.axes == "SYX" else image
