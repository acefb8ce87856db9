"""What polrr needs to know about a camera and how its files were saved."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from polrr.camera.packing import parse_format
from polrr.polarization.mosaic import SONY_LAYOUT
from polrr.polarization.stokes import ANGLES
from polrr.utils.errors import require

BAYER_PATTERNS = ("RGGB", "GRBG", "GBRG", "BGGR")
HALFWAY = "To two shots, the darkest and the brightest, add a third halfway between."


@dataclass
class Camera:
    """The defaults describe Sony's IMX250MZR. `configs/camera/` explains each setting."""

    layout: tuple[int, ...] = SONY_LAYOUT
    bayer: str | None = None
    bit_depth: int | None = None
    black_level: float = 0.0
    white_level: float | None = None
    gamma: float | None = None
    pixel_format: str | None = None
    width: int = 2448
    height: int = 2048
    quad_view: bool = False
    pages: str = "auto"
    checks: bool = True
    angles: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        self.layout = tuple(self.layout)
        self.angles = None if self.angles is None else tuple(self.angles)
        expectations = {
            "angles": (
                self.angles is None or distinct_angles(self.angles) >= 3,
                f"three or more distinct angles in degrees, such as [0,45,90]. {HALFWAY[:-1]}",
            ),
            "layout": (tuple(sorted(self.layout)) == ANGLES, "0, 45, 90 and 135 in some order"),
            "bayer": (self.bayer in (None, *BAYER_PATTERNS), f"null or one of {BAYER_PATTERNS}"),
            "bit_depth": (self.bit_depth is None or 8 <= self.bit_depth <= 16, "8 to 16"),
            "black_level": (self.black_level >= 0, "0 or more"),
            "white_level": (
                self.white_level is None or self.white_level > self.black_level,
                "more than the black level",
            ),
            "gamma": (self.gamma is None or 0.2 <= self.gamma <= 5, "0.2 to 5, such as 2.2"),
            "width": (self.width > 1, "2 or more"),
            "height": (self.height > 1, "2 or more"),
            "pages": (self.pages in ("auto", "frames", "angles"), "auto, frames or angles"),
        }
        for name, (holds, expected) in expectations.items():
            require(holds, f"camera.{name}", getattr(self, name), expected)
        if self.pixel_format is not None:
            named = parse_format(self.pixel_format).bayer
            # The name says more than imx250myr's RGGB. Any other pattern was set on purpose.
            if named and self.bayer in (None, "RGGB"):
                self.bayer = named


def as_camera(camera: Camera | str | None) -> Camera:
    """A name is that of a file in `configs/camera`."""
    if camera is None or isinstance(camera, Camera):
        return camera or Camera()
    return Camera(**_preset(camera))


def _preset(name: str) -> dict[str, Any]:
    # A wheel has the configs inside the package, and a checkout beside it.
    homes = Path(__file__).parents[2], Path(__file__).parents[1]
    files = {file.stem: file for home in homes for file in home.glob("configs/camera/*.yaml")}
    is_known = isinstance(name, str) and name in files
    require(is_known, "camera", name, f"a polrr.Camera, or one of {', '.join(sorted(files))}")
    own = yaml.safe_load(files[name].read_bytes())
    settings: dict[str, Any] = {}
    for base in own.pop("defaults", []):
        settings |= {} if base == "_self_" else _preset(base)
    return settings | own


def distinct_angles(angles: Iterable[float]) -> int:
    """A polarizer is the same after half a turn."""
    return len({angle % 180 for angle in angles})
