"""Signs, in the pixels themselves, that a capture is not what its settings say."""

from itertools import combinations
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from polrr.polarization.stokes import ANGLES, OVEREXPOSURE

BLOCK = 8
# Below this many usable blocks, chance alone can imitate a wrong gamma or layout.
FEWEST_BLOCKS = 300
EXPONENTS = np.arange(0.3, 3.25, 0.1).round(1)


def shows_mosaic(image: NDArray[Any]) -> bool:
    """Whether rows or columns alternate over whole regions, as polarizers make them do."""
    if image.ndim == 3:
        return False
    values = image.astype(np.float32)
    contrasts = []
    for lines in (values, values.T):
        ripple = lines[1:-1:2] - (lines[:-2:2] + lines[2::2]) / 2
        regions = cv2.resize(ripple, (6, 6), interpolation=cv2.INTER_AREA)
        contrasts.append(np.abs(regions).mean())
    return bool(max(contrasts) > 0.004 * values.mean())


def bayer_contrast(planes: Tensor) -> float:
    """How far the four cells of each 4x4 block differ, as a share of their mean.

    Mono mosaics stay near 1%, and colour ones pass 14% unless the scene is grey. The least of
    the image's quarters counts, so that one finely striped object cannot pass for colour.
    """
    height, width = (side // 4 * 2 for side in planes.shape[-2:])
    if min(height, width) < 16:
        return 0.0
    intensity = planes[0, :, : 2 * height, : 2 * width].sum(0).numpy()
    # Relative to its surroundings, or a slope of brightness would tell the cells apart.
    relative = (intensity + 0.01) / (cv2.GaussianBlur(intensity, (3, 3), 0) + 0.01)
    rows = relative.reshape(2, height // 2, 2, -1).mean(1)
    cells = rows.reshape(2, 2, 2, width // 2, 2).mean(3)
    return float(np.ptp(cells, axis=(1, 3)).min())


def is_quad_view(planes: Tensor) -> bool:
    """Whether the quadrants are one view at four angles.

    Strong polarization makes any two differ, but the perpendicular pairs still have equal sums.
    Level stripes give equal sums too, so every two quadrants must also be somewhat alike.
    """
    height, width = (side // 2 for side in planes.shape[-2:])
    if min(height, width) < 32:
        return False
    intensity = planes[0].sum(0).numpy()
    details = []
    for half in (intensity[:height], intensity[-height:]):
        for quadrant in (half[:, :width], half[:, -width:]):
            # Shrunk, since the finest detail may be all noise.
            size = min(width, 64), min(height, 64)
            small = cv2.resize(quadrant, size, interpolation=cv2.INTER_AREA)
            band = cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.GaussianBlur(small, (0, 0), 1.6)
            details.append(band[4:-4, 4:-4].ravel())
    sums = [details[0] + other for other in details[1:]]
    balanced = any(_cosine(pair, sum(details) - pair) > 0.9 for pair in sums)
    return balanced and all(_cosine(*two) > 0.2 for two in combinations(details, 2))


def _cosine(first: NDArray[Any], second: NDArray[Any]) -> float:
    return float(first @ second / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9))


def usable_blocks(planes: Tensor) -> NDArray[np.float64]:
    """`(4, N)` means of the flatter 8x8 blocks that are neither clipped nor nearly black."""
    rows, columns = (side // BLOCK for side in planes.shape[-2:])
    if not rows or not columns:
        return np.empty((4, 0))
    cropped = planes[len(planes) // 2, :, : rows * BLOCK, : columns * BLOCK].numpy()

    def block_means(plane: NDArray[Any]) -> NDArray[Any]:
        return cv2.resize(plane, (columns, rows), interpolation=cv2.INTER_AREA).ravel()

    means = np.stack([block_means(plane) for plane in cropped]).astype(np.float64)
    clipped = block_means((cropped.max(0) > OVEREXPOSURE).astype(np.float32)) > 0
    usable = np.flatnonzero(~clipped & (means.min(0) > 0.01))
    # At an edge the angles disagree anyway, since a mosaic samples each at its own place.
    contrast = block_means(np.square(cropped[0]))[usable] / means[0, usable] ** 2
    flat = usable[np.argsort(contrast)[: len(usable) * 3 // 5]]
    return means[:, flat[:: len(flat) // 5000 + 1]]


def inconsistency(blocks: NDArray[np.float64]) -> float:
    """How badly I0 + I90 = I45 + I135 fails, relative to the polarization that is present.

    Whatever unequal gains and imperfect polarizers can explain is regressed out first.
    """
    i0, i45, i90, i135 = blocks / (blocks.sum(0) / 2)
    error = i0 + i90 - i45 - i135
    basis = np.stack([np.ones_like(error), i0 - i90, i45 - i135])
    fit = np.linalg.lstsq(basis @ basis.T, basis @ error, rcond=None)[0]
    residual = error - fit @ basis
    return float(np.sqrt((residual**2).mean() / ((basis[1:] ** 2).sum(0).mean() + 1e-12)))


class GammaEstimate(NamedTuple):
    exponent: float
    # The inconsistency as the capture is, over that after decoding with `exponent`.
    improvement: float

    @property
    def clearly_coded(self) -> bool:
        return self.improvement > 1.12 and not 0.55 < self.exponent < 1.65


def estimate_gamma(blocks: NDArray[np.float64]) -> GammaEstimate | None:
    """The exponent that makes the angles most consistent, or None if none stands out."""
    if blocks.shape[1] < FEWEST_BLOCKS:
        return None
    errors = np.array([inconsistency(blocks**exponent) for exponent in EXPONENTS]) + 1e-9
    best = errors.argmin()
    if best in (0, len(errors) - 1) or errors.max() < 1.12 * errors[best]:
        return None
    return GammaEstimate(float(EXPONENTS[best]), float(errors[EXPONENTS == 1][0] / errors[best]))


def better_pairing(blocks: NDArray[np.float64]) -> dict[int, int] | None:
    """Two angles to exchange, if the planes taken as perpendicular are clearly not.

    A mirrored or offset layout keeps the pairs, and so cannot be found.
    """
    if blocks.shape[1] < FEWEST_BLOCKS:
        return None
    relative = blocks / blocks.sum(0) * 2

    def mismatch(order: tuple[int, ...]) -> float:
        i0, i45, i90, i135 = relative[list(order)]
        return float(np.abs(i0 + i90 - i45 - i135).mean())

    current = mismatch((0, 1, 2, 3))
    best = min((0, 2, 1, 3), (0, 1, 3, 2), key=mismatch)
    if current < 0.1 or current < 3 * mismatch(best):
        return None
    return {ANGLES[old]: ANGLES[new] for new, old in enumerate(best)}
