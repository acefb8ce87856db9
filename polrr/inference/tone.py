"""From a linear layer to a picture to look at: exposure, white balance and sRGB."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from polrr.utils.errors import require
from polrr.utils.parallel import core_by_core

Layer = NDArray[np.float32]
# Exposure brings this quantile to this level, by a gain of at most this.
HIGHLIGHTS, HIGHLIGHT_LEVEL, MOST_GAIN = 0.99, 0.9, 16
# The light's colour is each channel's mean to this power: between a grey world and a white patch.
WHITENESS = 4
MOST_BALANCE = 4
# Pixels past this quantile are lamps and the rims of highlights, and would outweigh all others.
LAMPS = 0.95
# RGB angle images are taken as raw if green exceeds both other colours by this factor.
RAW_GREEN = 1.15
# Above this level of M the sensor has lost the colour, which white balance would turn pink.
BURNT = 0.94
# Each frame of a video moves a gain this share of its way, and leaves it at most this factor off.
ADAPTATION, MOST_LAG = 0.15, 1.3
STRIP_ROWS = 64


@dataclass(frozen=True)
class ViewSettings:
    """None leaves a setting to be found from the picture."""

    exposure: float | None = None
    white_balance: Sequence[float] | None = None

    def __post_init__(self) -> None:
        gain, balance = self.exposure, self.white_balance
        require(gain is None or 0 < gain < math.inf, "exposure", gain, "a gain above 0")
        fits = balance is None or (len(balance) == 3 and all(0 < x < math.inf for x in balance))
        require(fits, "white_balance", balance, "gains above 0 for red, green and blue")


@dataclass(frozen=True)
class Tone:
    exposure: float
    white_balance: tuple[float, ...]

    @classmethod
    def metered(cls, layer: Layer, mixed: Layer, is_raw: bool, given: ViewSettings) -> Tone:
        """From samples `(C, h, w)` of a layer and of M. `is_raw` says that they are a sensor's."""
        pixels, mixture = (x[:, ::2, ::2].reshape(len(x), -1) for x in (layer, mixed))
        tone = cls(1.0, (1.0,) * len(pixels))
        if len(pixels) == 3:
            unburnt = pixels[:, mixture.max(0) < BURNT]
            tone = cls(1.0, _white_balance(unburnt if unburnt.size else pixels, is_raw))
        balance = tone.overridden(given).white_balance
        highlights = float(np.quantile((pixels * np.array(balance)[:, None]).max(0), HIGHLIGHTS))
        exposure = max(HIGHLIGHT_LEVEL / max(highlights, HIGHLIGHT_LEVEL / MOST_GAIN), 1)
        return cls(exposure, balance).overridden(given)

    def overridden(self, given: ViewSettings) -> Tone:
        balance = self.white_balance
        if given.white_balance is not None and len(balance) == 3:
            balance = tuple(map(float, given.white_balance))
        return Tone(given.exposure or self.exposure, balance)

    def towards(self, target: Tone) -> Tone:
        """The tone of a video's next frame, which follows the scene as a camera's would."""

        def step(old: float, new: float) -> float:
            return new * min(max((old / new) ** (1 - ADAPTATION), 1 / MOST_LAG), MOST_LAG)

        balance = map(step, self.white_balance, target.white_balance, strict=True)
        return Tone(step(self.exposure, target.exposure), tuple(balance))

    def apply(self, layer: Layer, green: Layer | None = None) -> NDArray[np.uint8]:
        """8-bit sRGB of the same shape. Given M's `green`, of any size, what burnt out is grey."""
        gains = np.diag(self.white_balance) * self.exposure
        picture = np.empty(layer.shape, np.uint8)
        if green is not None and len(set(self.white_balance)) > 1 and green.max() > BURNT:
            green = np.asarray(cv2.resize(green, layer.shape[1::-1]), np.float32)
        else:
            green = None

        def fill(top: int) -> None:
            rows = slice(top, top + STRIP_ROWS)
            codes = to_codes(np.asarray(cv2.transform(layer[rows], gains), np.float32))
            _srgb_table().take(codes, out=picture[rows], mode="wrap")
            if green is not None:
                burnt = np.nonzero(green[rows] > BURNT)
                share = ((green[rows][burnt] - BURNT) / (0.99 - BURNT)).clip(0, 1)[:, None]
                colours = picture[rows][burnt]
                picture[rows][burnt] = colours + share * (colours.max(1, keepdims=True) - colours)

        core_by_core(fill, range(0, len(layer), STRIP_ROWS))
        return picture


def to_codes(layer: Layer) -> NDArray[Any]:
    """From 0 to 1, as the nearest 16-bit values, in one pass."""
    return cv2.addWeighted(layer, 65535, layer, 0, 0, dtype=cv2.CV_16U)


@cache
def _srgb_table() -> NDArray[np.uint8]:
    """The 8-bit code of each linear 16-bit value."""
    linear = np.linspace(0, 1, 2**16)
    coded = np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    return (255 * coded).round().astype(np.uint8)


def _white_balance(pixels: Layer, is_raw: bool) -> tuple[float, ...]:
    brightness = pixels.sum(0)
    ordinary = pixels[:, brightness <= np.quantile(brightness, LAMPS)]
    light = (ordinary**WHITENESS).mean(1) ** (1 / WHITENESS) + 1e-6
    if not is_raw and light[1] < RAW_GREEN * max(light[0], light[2]):
        return (1.0,) * 3
    return tuple((light.max() / light).clip(1, MOST_BALANCE).tolist())
