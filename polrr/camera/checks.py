"""Whether a frame's pixels contradict the way it is read. They may refuse it, never reinterpret."""

import logging
from collections.abc import Sequence
from statistics import median_low
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from polrr.camera import patterns
from polrr.camera.frame import OTHER_FORMS, QUAD_VIEW, RawFrame
from polrr.camera.packing import INTERLEAVED_NAME
from polrr.camera.patterns import DARKEST, Pattern
from polrr.camera.settings import Camera
from polrr.polarization.stokes import ANGLES, OVEREXPOSURE
from polrr.polarization.tone import GAMMA
from polrr.utils.errors import UserError

log = logging.getLogger(__name__)

NO_PATTERN = "shows no polarization pattern, so no reflection can be removed from it."
# Averaging this many pixels a side leaves little noise, and little change of polarization.
BLOCK = 8
# The flattest blocks are used: at an edge the angles disagree anyway, each having its own place.
FLAT_SHARE = 0.6
# More blocks than this only take longer. With fewer than that, chance can imitate a fault.
MOST_BLOCKS, FEWEST_BLOCKS = 5000, 300
EXPONENTS = np.arange(0.3, 3.25, 0.1).round(1)
# Real linear mosaics fit best at up to 1.4, and gain under 12% by any exponent outside this range.
LINEAR_EXPONENTS = (0.55, 1.65)
CLEAR_GAIN = 1.12
# A change of light between the shots of a stack imitates a weak gamma, and screens an inverse one.
DECISIVE_GAIN = 1.3
# A frame is linear if undoing the usual gamma makes its angles this much less consistent.
CLEAR_LOSS = 1.25
# Real sensors miss 0 + 90 = 45 + 135 by up to 7% of I, and a wrong pairing by several times more.
LEAST_MISMATCH, PAIRING_GAIN = 0.1, 3


class FrameChecks(NamedTuple):
    """What one frame's pixels show."""

    # The cause and the fix, to follow the frame's name.
    fault: str | None
    # Whether a frame that is read as a mosaic shows one. None for others, and if it cannot tell.
    has_pattern: bool | None
    # The exponent that would make the decoded frame linear. None if it cannot tell.
    gamma: float | None
    # What the user said of the gamma, if anything, or else the header.
    stated_gamma: float | str | None

    @property
    def leaves_doubt(self) -> bool:
        """Whether other frames could change what becomes of this one."""
        return not self.fault and (self.has_pattern is False or self.assumption is not None)

    @property
    def assumption(self) -> str | None:
        if self.gamma or self.stated_gamma:
            return None
        return "Linear light is assumed: if the camera applies gamma, set camera.gamma"

    def misreading(self, others: Sequence[FrameChecks]) -> str | None:
        """Why to refuse the frame. `others` are of the same camera, and settle what it cannot."""
        if self.fault:
            return self.fault
        # Among its camera's mosaics it may be a view of unpolarized light, which is no mistake.
        if self.has_pattern is False and not any(each.has_pattern for each in others):
            return f"{NO_PATTERN} {OTHER_FORMS}"
        gamma = self.gamma or median_low([each.gamma for each in others if each.gamma] or [1])
        if self.stated_gamma == "sRGB" and gamma < 1:
            return "says that it is sRGB, and looks linear. Set camera.gamma=1."
        if gamma == 1 or self.stated_gamma:
            return None
        subject = "looks" if self.gamma else "has the size and form of other frames that look"
        return (
            f"{subject} gamma-coded, with an exponent near {gamma:g}, and separation needs linear"
            f" light. Set camera.gamma={gamma:g}, or turn gamma off in the camera."
        )

    def accept(self, frame: RawFrame, others: Sequence[FrameChecks], warn: bool) -> RawFrame:
        if fault := self.misreading(others):
            raise UserError(
                f"{frame.source} {fault} If it is right as it is, set camera.checks=false."
            )
        if warn and self.has_pattern is False:
            log.warning(f"{frame.source} {NO_PATTERN}")
        return frame.with_note(self.assumption)


def check_frame(frame: RawFrame, camera: Camera) -> FrameChecks:
    form, planes = frame.settings.form, frame.patchwork()
    pattern = patterns.pattern_of(frame.values[0] if form == "stack" else frame.values, camera)
    fault, gamma = _form_fault(frame, pattern) or _colour_fault(frame, planes), None
    # Fitted planes are consistent by construction.
    if not (fault or frame.settings.is_fitted):
        blocks = usable_blocks(planes)
        if blocks.shape[1] >= FEWEST_BLOCKS and not (fault := _pairing_fault(frame, blocks)):
            gamma = _clear_gamma(blocks, is_stack=form == "stack")
    shows = {Pattern.MOSAIC: True, Pattern.NONE: False}.get(pattern) if form == "mosaic" else None
    stated = camera.gamma or ("sRGB" if frame.header.is_srgb else None)
    return FrameChecks(fault, shows, gamma, stated)


def _form_fault(frame: RawFrame, pattern: Pattern) -> str | None:
    if frame.settings.form == "stack" and pattern == Pattern.MOSAIC:
        return (
            "shows a mosaic pattern, and was to be one angle of a stack. Rename it, or check"
            " camera.angles, camera.pages and camera.bayer."
        )
    if frame.settings.form != "mosaic":
        return None
    if patterns.is_quad_view(frame.values):
        return QUAD_VIEW
    if frame.header.format in ("raw", "array") and patterns.is_interleaved(frame.values):
        return (
            "looks like four values for each pixel, and not a mosaic. Set"
            f" camera.pixel_format={INTERLEAVED_NAME}{8 * frame.values.itemsize}."
        )
    return None


def _colour_fault(frame: RawFrame, planes: Tensor) -> str | None:
    is_mono = len(planes) == 1 and not frame.settings.bayer
    if not is_mono or not patterns.shows_colour(planes[0].numpy().mean(0)):
        return None
    return "looks like a colour mosaic, and was read as mono. Set camera=imx250myr."


def _pairing_fault(frame: RawFrame, blocks: NDArray[np.float64]) -> str | None:
    if not (exchange := better_pairing(blocks)):
        return None
    fix = "Check which image is which angle, and that all have one exposure"
    if frame.settings.form != "stack":
        layout = ",".join(str(exchange[int(angle)]) for angle in frame.settings.angles)
        fix = f"Set camera.layout=[{layout}]"
    return f"has its angles in another order: 0 + 90 does not equal 45 + 135. {fix}."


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
    usable = np.flatnonzero(~clipped & (means.min(0) > DARKEST))
    contrast = block_means(np.square(cropped[0]))[usable] / means[0, usable] ** 2
    flat = usable[np.argsort(contrast)[: int(len(usable) * FLAT_SHARE)]]
    return means[:, flat[:: len(flat) // MOST_BLOCKS + 1]]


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


def _clear_gamma(blocks: NDArray[np.float64], is_stack: bool) -> float | None:
    """The exponent of a frame that is clearly coded, 1 if it is clearly linear, or else None."""
    errors = {float(x): inconsistency(blocks**x) + 1e-9 for x in EXPONENTS}
    best = min(errors, key=errors.__getitem__)
    low, high = LINEAR_EXPONENTS
    is_clear = EXPONENTS[0] < best < EXPONENTS[-1] and not low < best < high
    least_gain = DECISIVE_GAIN if is_stack or best < 1 else CLEAR_GAIN
    if is_clear and errors[1] > least_gain * errors[best]:
        return best
    return 1 if errors[GAMMA] > CLEAR_LOSS * errors[1] else None


def better_pairing(blocks: NDArray[np.float64]) -> dict[int, int] | None:
    """Two angles to exchange, if the planes taken as perpendicular are clearly not.

    A mirrored or offset layout keeps the pairs, and so cannot be found.
    """
    relative = blocks / blocks.sum(0) * 2

    def mismatch(order: tuple[int, ...]) -> float:
        i0, i45, i90, i135 = relative[list(order)]
        return float(np.abs(i0 + i90 - i45 - i135).mean())

    current = mismatch((0, 1, 2, 3))
    best = min((0, 2, 1, 3), (0, 1, 3, 2), key=mismatch)
    if current < LEAST_MISMATCH or current < PAIRING_GAIN * mismatch(best):
        return None
    return {ANGLES[old]: ANGLES[new] for new, old in enumerate(best)}
