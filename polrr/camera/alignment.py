"""How the camera moved between the shots of a stack, as a homography for each.

Polarization changes the brightness between shots, so they are compared by ECC, the correlation
of band-passed square roots. Coarse to fine, that follows the layer with the stronger detail.
"""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from operator import itemgetter
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.float32]
Warp = NDArray[np.float64]

# In pixels along either axis. Angle images cut from one mosaic lie half a pixel apart, and
# more once they are enlarged.
LEAST_SHIFT = 0.85
# The pyramid's levels have at most this many pixels, and at least this many a side.
MOST_PIXELS, SHORTEST_SIDE = 1_600_000, 48
# A level with fewer pixels a side fits no more than a shift and a turn.
SIDE_FOR_HOMOGRAPHY = 200
BAND_SIGMAS = (1.0, 3.0)
# This share of each side is ignored. A black border there would outweigh the whole view.
MARGIN = 0.04
# A warp stands only if, at some level, it leaves less than this share of the mismatch.
MOST_LEFT = 0.9
# Shots that correlate less than this show different views.
LEAST_CORRELATION = 0.25
# A shot has detail if its band is this much stronger than its noise, and than rounding.
DETAIL_OVER_NOISE, FAINTEST_DETAIL = 3, 5e-4
# Stillness is measured on a grid of tiles at full size, where they correlate this well.
TILES_A_SIDE, TILE, TILE_CORRELATION = 4, 64, 0.6
UNTIL = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4


class AlignmentError(Exception):
    """Its argument is the index of a shot that matches none of the others."""


def find_warps(shots: Sequence[NDArray[Any]]) -> list[Warp] | None:
    """For each grey `(H, W)` shot, the map from the first one's pixels to its own.

    None if the camera did not move. Give the shots in the order of their angles: crossed ones
    can have little in common, so each is compared with the sum of those before it.
    """
    shape = shots[0].shape
    top, left = (int(MARGIN * side) for side in shape)
    shots = [shot[top : shape[0] - top, left : shape[1] - left] for shot in shots]
    if min(shots[0].shape) < 2 * SHORTEST_SIDE or all(_is_still(*x) for x in pairwise(shots)):
        return None
    pyramids = [_pyramid(shot) for shot in shots]
    reference = pyramids[0]
    warps = [np.eye(3)]
    for index, pyramid in enumerate(pyramids[1:], 1):
        warp = np.eye(3)
        if _has_detail(reference) and _has_detail(pyramid):
            correlation, warp = _register(reference, pyramid)
            if correlation < LEAST_CORRELATION:
                raise AlignmentError(index)
        warps.append(warp)
        reference = {
            step: level + apply_warp(pyramid[step], _at_step(warp, step), cv2.INTER_LINEAR)
            for step, level in reference.items()
        }
    warps = [_shift(left, top) @ warp @ _shift(-left, -top) for warp in warps]
    has_moved = any(np.abs(shifts(x, shape)).mean(0).max() > LEAST_SHIFT for x in warps)
    return warps if has_moved else None


def apply_warp(image: NDArray[Any], warp: Warp, interpolation: int) -> NDArray[Any]:
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpPerspective(image, warp, image.shape[1::-1], None, flags, cv2.BORDER_REPLICATE)


def shifts(warp: Warp, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """`(N, 2)`: how far it moves the points of a grid over the view."""
    x, y = np.meshgrid(*(np.linspace(0.1, 0.9, 3) * side for side in shape[1::-1]))
    points = np.dstack([x, y])
    return (cv2.perspectiveTransform(points, warp) - points).reshape(-1, 2)


def _root(shot: NDArray[Any]) -> Image:
    """The square root has even noise. The blur removes a Bayer pattern."""
    blurred = cv2.GaussianBlur(shot.astype(np.float32), (3, 3), 0)
    return np.sqrt(np.maximum(blurred, 0), dtype=np.float32)


def _band(image: Image) -> Image:
    fine, coarse = (cv2.GaussianBlur(image, (0, 0), sigma) for sigma in BAND_SIGMAS)
    return np.subtract(fine, coarse, dtype=np.float32)


def _is_still(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """The quick answer for a tripod, at a cost that does not grow with the size."""
    tops, lefts = (np.linspace(0, x - TILE, TILES_A_SIDE).astype(int) for x in first.shape)
    are_still = []
    for tile in (np.s_[y : y + TILE, x : x + TILE] for y in tops for x in lefts):
        pair = _band(_root(first[tile])), _band(_root(second[tile]))
        correlation, warp = _ecc(*pair, np.eye(3), cv2.MOTION_TRANSLATION)
        if correlation > TILE_CORRELATION:
            are_still.append(np.abs(warp[:2, 2]).max() < LEAST_SHIFT)
    return len(are_still) >= TILES_A_SIDE and bool(np.mean(are_still) >= 0.75)


def _pyramid(shot: NDArray[Any]) -> dict[int, Image]:
    """By the step between their pixels, the coarsest first."""
    step, levels = 1, {}
    image = shot.astype(np.float32)
    while min(image.shape) >= SHORTEST_SIDE:
        if image.size <= MOST_PIXELS or min(image.shape) < 4 * SHORTEST_SIDE:
            levels[step] = _root(image)
        image, step = np.asarray(cv2.pyrDown(image), np.float32), 2 * step
    return dict(reversed(levels.items()))


def _has_detail(pyramid: dict[int, Image]) -> bool:
    """Whether the coarsest level has structure that noise in the finest does not explain."""
    coarsest, finest = pyramid[max(pyramid)], pyramid[min(pyramid)]
    # Each halving about halves white noise.
    noise = _band(finest).std() * min(pyramid) / max(pyramid)
    least = max(DETAIL_OVER_NOISE * noise, FAINTEST_DETAIL * coarsest.mean())
    return bool(_band(coarsest).std() > least)


def _register(reference: dict[int, Image], shot: dict[int, Image]) -> tuple[float, Warp]:
    correlations, warp, helps = [], np.eye(3), False
    for step, level in reference.items():
        pair = _band(level), _band(shot[step])
        is_small = min(level.shape) < SIDE_FOR_HOMOGRAPHY
        motion = cv2.MOTION_EUCLIDEAN if is_small else cv2.MOTION_HOMOGRAPHY
        # A coarse level can mislead, ECC alone reaches only a few pixels, and it can diverge.
        starts = [_at_step(warp, step), np.eye(3)] + ([_shift_between(*pair)] if is_small else [])
        starts.sort(key=partial(_correlation, *pair), reverse=True)
        fits = [_ecc(*pair, start, motion)[1] for start in starts[: 3 if is_small else 1]]
        correlation, found = max(
            ((_correlation(*pair, each), each) for each in [starts[0], *fits]), key=itemgetter(0)
        )
        correlations.append(correlation)
        helps |= 1 - correlation < MOST_LEFT * (1 - _correlation(*pair, np.eye(3)))
        warp = _at_step(found, 1 / step)
    # Chance correlates the coarsest level, and noise hides the finest.
    return float(np.median(correlations)), warp if helps else np.eye(3)


def _correlation(first: Image, second: Image, warp: Warp) -> float:
    """What the second does not cover counts as 0, so that a small overlap cannot win."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moved = cv2.warpPerspective(second, warp, second.shape[::-1], flags=flags)
    return float(np.vdot(first, moved) / (cv2.norm(first) * cv2.norm(moved) + 1e-12))


def _shift_between(first: Image, second: Image) -> Warp:
    """The best whole-pixel shift, of up to a sixth of each side."""
    top, left = (side // 6 for side in first.shape)
    scores = cv2.matchTemplate(second, first[top:-top, left:-left], cv2.TM_CCORR_NORMED)
    x, y = cv2.minMaxLoc(scores)[3]
    return _shift(x - left, y - top)


def _shift(x: float, y: float) -> Warp:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def _ecc(first: Image, second: Image, start: Warp, motion: int) -> tuple[float, Warp]:
    rows = 3 if motion == cv2.MOTION_HOMOGRAPHY else 2
    try:
        correlation, found = cv2.findTransformECC(
            first, second, start[:rows].astype(np.float32), motion, UNTIL
        )
    except cv2.error:  # It did not converge.
        return 0, start
    return correlation, np.vstack([found, np.eye(3)[rows:]])


def _at_step(warp: Warp, step: float) -> Warp:
    """The same motion, for an image with every `step`-th pixel."""
    scale = np.diag([step, step, 1.0])
    return np.linalg.inv(scale) @ warp @ scale
