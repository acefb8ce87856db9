"""What a file says about its pixels, before they are decoded."""

import json
from dataclasses import dataclass, field
from typing import NamedTuple

from polrr.camera.settings import Camera
from polrr.polarization.mosaic import SONY_LAYOUT, Layout

TAG_KEYWORD = "polrr"
FULL_SCALE = 65535


def white_of(bits: int) -> float:
    """Not 4095 for 12: a frame must read the same as its copy aligned high, 16 times larger."""
    return FULL_SCALE / 2 ** (16 - bits)


class Tag(NamedTuple):
    """The geometry of a dataset's file that polrr wrote, which is linear and fills 16 bits.

    It is stored in the PNG itself, so it survives a copy, and one dataset can mix cameras.
    """

    # None for one image of a stack.
    layout: Layout | None
    bayer: str | None

    def __str__(self) -> str:
        return json.dumps(self._asdict())

    @classmethod
    def parse(cls, text: str) -> Tag:
        fields = json.loads(text)
        return cls(fields["layout"] and tuple(fields["layout"]), fields["bayer"])

    def camera(self) -> Camera:
        """Settings describe a camera's own files, so none of them can apply to this one."""
        return Camera(self.layout or SONY_LAYOUT, self.bayer, gamma=1, checks=False)


class Exif(NamedTuple):
    """How an ordinary camera took one shot. 0 stands for what it did not record."""

    seconds: float = 0
    iso: float = 0
    f_number: float = 0
    # Anticlockwise, to stand the picture upright.
    quarter_turns: int = 0
    # Of a camera raw file: the gains of red, green, blue and the second green.
    white_balance: tuple[float, ...] = ()


@dataclass(frozen=True)
class Header:
    """Files with equal headers are taken to come from one camera."""

    format: str = "array"
    height: int = 0
    width: int = 0
    channels: int = 1
    # How a value is stored, in the format's own terms.
    storage: str = ""
    # The value of a saturated pixel, if the file states one.
    white: float | None = None
    lossy: bool = False
    is_srgb: bool = False
    tag: Tag | None = None
    exif: Exif = field(default=Exif(), compare=False)

    @property
    def pixels(self) -> int:
        return self.height * self.width
