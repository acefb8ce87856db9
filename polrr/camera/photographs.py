"""What an ordinary camera's files add to an image: EXIF, a colour profile, and raw formats."""

import io
import struct
import warnings
from collections.abc import Mapping
from functools import lru_cache
from numbers import Real
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms

from polrr.camera.header import FULL_SCALE, Exif, Header
from polrr.utils.errors import import_extra

CAMERA_RAW = "camera raw"
CAMERA_RAW_SUFFIXES = {".dng", ".cr2", ".cr3", ".nef", ".arw"}
QUARTER_TURNS_BY_EXIF, QUARTER_TURNS_BY_LIBRAW = {3: 2, 6: 3, 8: 1}, {3: 2, 6: 3, 5: 1}


def exif_tags(block: bytes) -> dict[str, Any]:
    """By name. A block that is damaged has none, and leaves the image readable."""
    exif = Image.Exif()
    try:
        with warnings.catch_warnings(action="ignore"):
            exif.load(block)
            tags = dict(exif) | exif.get_ifd(ExifTags.IFD.Exif)
    except SyntaxError, struct.error:
        return {}
    return {ExifTags.TAGS.get(code, ""): value for code, value in tags.items()}


def parse_exif(tags: Mapping[str, Any]) -> Exif:
    """From tags by name, as Pillow or tifffile gives them."""

    def number(name: str) -> float:
        value = tags.get(name, 0)
        if isinstance(value, tuple):  # tifffile's fractions, or a list of speeds
            is_fraction = name != "ISOSpeedRatings"
            value = value[1] and value[0] / value[1] if is_fraction else value[0]
        return float(value) if isinstance(value, Real) and float(value) > 0 else 0

    turns = QUARTER_TURNS_BY_EXIF.get(tags.get("Orientation", 1), 0)
    return Exif(number("ExposureTime"), number("ISOSpeedRatings"), number("FNumber"), turns)


def says_srgb(profile: bytes | None, tags: Mapping[str, Any]) -> bool:
    return _has_srgb_curve(profile) if profile else tags.get("ColorSpace") == 1


@lru_cache(maxsize=16)
def _has_srgb_curve(profile: bytes) -> bool:
    """A profile's name does not tell: "sRGB linear" has another curve, and Display P3 the same."""
    try:
        stated = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        grey = Image.new("L", (1, 1), 128).convert("L" if b"GRAY" in profile[16:20] else "RGB")
        shown = ImageCms.profileToProfile(
            grey, stated, ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except OSError, ImageCms.PyCMSError:
        return False
    return shown is not None and abs(shown.tobytes()[1] - 128) <= 2


def camera_raw_header(path: Path) -> Header:
    with path.open("rb") as stream, import_extra("rawpy", "raw").RawPy() as raw:
        raw.open_buffer(stream)
        turns = QUARTER_TURNS_BY_LIBRAW.get(raw.sizes.flip, 0)
        balance = tuple(raw.camera_whitebalance)
        exposure = raw.other.shutter_speed, raw.other.iso_speed, raw.other.aperture
        exif = Exif(*exposure, turns, balance if min(balance[:3]) > 0 else ())
        return Header(CAMERA_RAW, raw.sizes.height, raw.sizes.width, 3, white=FULL_SCALE, exif=exif)


def develop_camera_raw(path: Path, white_balance: tuple[float, ...]) -> NDArray[Any]:
    """Linear RGB in the sensor's own primaries, from the black level at 0 to white at 65535."""
    rawpy = import_extra("rawpy", "raw")
    with path.open("rb") as stream, rawpy.imread(stream) as raw:
        return raw.postprocess(
            gamma=(1, 1),
            output_bps=16,
            output_color=rawpy.ColorSpace.raw,
            user_wb=list(white_balance) or None,
            user_flip=0,
            # Either would give each shot a gain of its own.
            no_auto_bright=True,
            adjust_maximum_thr=0,
        )
