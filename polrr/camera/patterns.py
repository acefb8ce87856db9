"""What kind of image this is, from its pixels: a mosaic, a picture, or angle images in one frame.

Each test looks at a bounded sample, so it costs the same at any size.
"""

from enum import Enum, auto
from itertools import combinations
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from polrr.camera.settings import Camera

# Polarization is nearly constant over this many pixels, and they hold whole 4x4 colour tiles.
PATCH = 32
PATCHES_A_SIDE = 20
# By period: the frequencies around a peak, clear of the bins that a Hann window spreads it over.
NEARBY_BINS = {2: np.array([-6, -5, -4, -3, -2]), 4: np.array([-4, -3, -2, 2, 3, 4])}
# A peak has this many times the power nearby, which a picture's patch rarely has by chance.
PEAK = 20
# An alternation below this share of the brightness can be what demosaicing left in a picture.
FAINTEST_RIPPLE = 0.002
# The shares of patches with a peak above which an image is a mosaic, and below which it is none.
MOSAIC_SHARE, CHANCE_SHARE = 0.25, 0.04
FEWEST_PATCHES = 9
# Noise or texture above this share of the brightness would hide an ordinary scene's polarization.
LOUDEST_BACKGROUND = 0.015
# Polarizers leave one of a tile's three alternations under 0.02. Colour filters do not.
BAYER_RIPPLE = 0.05
# The colour cells of real mono mosaics differ by about 1%, and of colour ones by 14% or more.
COLOUR_CONTRAST = 0.06
# Below this share of white, noise and rounding outweigh what is measured.
DARKEST = 0.01
# Detail is compared at this size, since the finest may be all noise.
DETAIL_SIDE = 64
# Detail under this share of the brightness is rounding, which is alike in all flat images.
FAINTEST_DETAIL = 5e-4
# Correlations of detail: two angles of one view, however polarized, and two sums that should agree.
ALIKE, EQUAL = 0.2, 0.9


class Pattern(Enum):
    MOSAIC = auto()
    # The 2x2 colour filters of an ordinary sensor.
    BAYER = auto()
    NONE = auto()
    # Too small, dark or noisy to show one.
    UNSURE = auto()


def spread_patches(image: NDArray[Any], side: int = PATCH) -> NDArray[Any]:
    """A view `(rows, side, columns, side, ...)` of squares from all over `(H, W, ...)`."""
    rows, columns = (length // side for length in image.shape[:2])
    tiled = image[: rows * side, : columns * side].reshape(
        rows, side, columns, side, *image.shape[2:]
    )
    row_step, column_step = (max(1, -(-count // PATCHES_A_SIDE)) for count in (rows, columns))
    return tiled[::row_step, :, ::column_step]


def _patch_list(image: NDArray[Any], side: int) -> NDArray[np.float32]:
    patches = spread_patches(image, side).transpose(0, 2, 1, 3)
    return patches.astype(np.float32, order="C").reshape(-1, side, side)


class Ripples(NamedTuple):
    """Each `(3, patches)`: along rows, along columns, and down columns whose signs alternate."""

    # Both are shares of the patch's brightness.
    size: NDArray[Any]
    background: NDArray[Any]

    @property
    def peaked(self) -> NDArray[np.bool_]:
        return self.size**2 > PEAK * self.background**2 + 1e-10


def _ripples(image: NDArray[Any]) -> tuple[Ripples, Ripples]:
    """Those with periods of 2 and 4 pixels, which polarizers and a colour mosaic's filters make.

    Each is a narrow peak in the spectrum. A picture's detail is as strong at nearby frequencies.
    """
    patches = _patch_list(image, PATCH)
    # Black and saturated places show nothing either way.
    patches = patches[(np.ptp(patches, axis=(1, 2)) > 0) & (patches.mean((1, 2)) > 0)]
    window = np.hanning(PATCH + 1)[:-1].astype(np.float32)
    alternating = window * (-1) ** np.arange(PATCH)
    profiles = np.stack([window @ patches, patches @ window, patches @ alternating]) * window
    spectra = np.abs(np.fft.rfft(profiles))
    spectra /= np.maximum(spectra[0, :, :1], 1e-12)

    def at(period: int) -> Ripples:
        nearby = spectra[..., PATCH // period + NEARBY_BINS[period]]
        return Ripples(spectra[..., PATCH // period], np.sqrt(np.square(nearby).mean(-1)))

    return at(2), at(4)


def pattern_of(image: NDArray[Any], camera: Camera) -> Pattern:
    if image.ndim == 3:
        return Pattern.NONE
    ripples, slower = _ripples(image)
    count, peaked = ripples.size.shape[1], ripples.peaked
    if not count:
        return Pattern.UNSURE
    if (peaked & (ripples.size > FAINTEST_RIPPLE)).any(0).mean() > MOSAIC_SHARE:
        if camera.bayer:
            # Its colours repeat every four pixels in a mosaic, and every two in an angle image.
            shows_tiles = slower.peaked[:2].any(0).mean() > MOSAIC_SHARE
            return Pattern.MOSAIC if shows_tiles else Pattern.BAYER
        # The alternation along which perpendicular polarizers cancel.
        silent = {2: 0, 1: 1, 3: 2}[camera.layout.index((camera.layout[0] + 90) % 180)]
        filtered = np.median(ripples.size[silent] * peaked[silent]) > BAYER_RIPPLE
        return Pattern.BAYER if filtered and slower.peaked.mean() < CHANCE_SHARE else Pattern.MOSAIC
    could_show = count >= FEWEST_PATCHES and np.median(ripples.background) < LOUDEST_BACKGROUND
    shows_none = max(peaked.mean(), slower.peaked.mean()) < CHANCE_SHARE
    return Pattern.NONE if could_show and shows_none else Pattern.UNSURE


def is_interleaved(image: NDArray[Any]) -> bool:
    """Whether four values for each pixel were read as a mosaic: only the rows repeat every four."""
    if image.ndim == 3:
        return False
    _, ripples = _ripples(image)
    if ripples.size.shape[1] < FEWEST_PATCHES:
        return False
    along_rows, along_columns, _ = ripples.peaked.mean(1)
    return bool(along_rows > 2 * MOSAIC_SHARE and along_columns < CHANCE_SHARE)


def shows_colour(intensity: NDArray[np.float32]) -> bool:
    """Whether the four cells of a Bayer pattern differ over most of the lit part of a view.

    `intensity` runs from 0 to 1, with one value for each tile of polarizers.
    """
    patches = _patch_list(intensity, PATCH // 2)
    patches = patches[patches.mean((1, 2)) > DARKEST]
    if len(patches) < 4:
        return False
    # Weights that centre all four cells on one point, or a slope would tell them apart.
    weights = np.zeros((2, PATCH // 2), np.float32)
    window = np.hanning(PATCH // 2 + 1)[:-1]
    weights[0, ::2], weights[1, 1::2] = window[::2], window[1::2]
    cells = (weights @ patches @ weights.T).reshape(-1, 4)
    relative = cells / np.maximum(cells.mean(1, keepdims=True), 1e-9)
    # A sensor's cast is the same everywhere, and a fine texture's is not.
    return bool(np.ptp(np.median(relative, axis=0)) > COLOUR_CONTRAST)


def quadrants(image: NDArray[Any]) -> list[NDArray[Any]]:
    """In reading order."""
    height, width = (side // 2 for side in image.shape[:2])
    halves = image[:height], image[-height:]
    return [tile for half in halves for tile in (half[:, :width], half[:, -width:])]


def is_quad_view(image: NDArray[Any]) -> bool:
    """Whether the quadrants are one view at four angles.

    Strong polarization makes any two differ, but the perpendicular pairs still have equal sums.
    Level stripes give equal sums too, so every two quadrants must also be somewhat alike.
    """
    if min(image.shape[:2]) < DETAIL_SIDE:
        return False
    details = [_detail(quadrant) for quadrant in quadrants(image)]
    sums = [details[0] + other for other in details[1:]]
    balanced = any(_cosine(pair, sum(details) - pair) > EQUAL for pair in sums)
    return balanced and all(_cosine(*two) > ALIKE for two in combinations(details, 2))


def _detail(image: NDArray[Any]) -> NDArray[np.float32]:
    """The edges of a small copy, as a vector."""
    grey = image if image.ndim == 2 else image[..., 1]
    # Whole colour tiles of some rows, so that no mosaic's pattern is left.
    tiles = grey[: len(grey) // 4 * 4].reshape(-1, 4, grey.shape[1])
    values = np.concatenate(tiles[:: len(tiles) // DETAIL_SIDE or 1], dtype=np.float32)
    size = min(values.shape[1], DETAIL_SIDE), min(values.shape[0], DETAIL_SIDE)
    small = cv2.resize(cv2.blur(values, (4, 4)), size, interpolation=cv2.INTER_AREA)
    band = cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.GaussianBlur(small, (0, 0), 1.6)
    # The blurs reach past the border.
    edges: NDArray[Any] = np.asarray(band[4:-4, 4:-4], np.float32).ravel()
    if not edges.size or edges.std() <= FAINTEST_DETAIL * small.mean():
        return np.zeros_like(edges)
    # Vignetting leaves a constant, the same in every part of a view.
    return edges - edges.mean()


def _cosine(first: NDArray[Any], second: NDArray[Any]) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))
