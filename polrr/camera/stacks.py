"""Making one view of shots through a turned polarizer: upright, equally exposed and aligned."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from polrr.camera.alignment import AlignmentError, Warp, apply_warp, find_warps, shifts
from polrr.camera.frame import STRIP, RawFrame
from polrr.camera.header import FULL_SCALE, Exif
from polrr.camera.settings import Camera
from polrr.polarization.stokes import OVEREXPOSURE
from polrr.utils.errors import UserError

Shots = NDArray[np.uint16]


def match_shots(
    frame: RawFrame, exifs: Sequence[Exif], camera: Camera, aligns: bool = True
) -> RawFrame:
    """A stack that needs none of it keeps its values."""
    exposures = _exposures(exifs)
    warps = _warps(frame, camera) if aligns else None
    if warps or np.ptp(exposures):
        frame = _as_linear(frame)
    if np.ptp(exposures):
        _match_exposures(frame.values, exposures)
        stops = np.log2(exposures.max() / exposures.min())
        frame = frame.with_note(f"Exposures {stops:.1f} stops apart were matched")
    if warps:
        frame = _align(frame, warps)
        farthest = max(np.hypot(*shifts(each, frame.shape).T).max() for each in warps)
        frame = frame.with_note(f"Shots were moved by up to {farthest:.1f} pixels to align them")
    if turns := exifs[0].quarter_turns:
        frame = replace(frame, values=np.rot90(frame.values, turns, axes=(1, 2)))
    return frame


def _exposures(exifs: Sequence[Exif]) -> NDArray[np.float64]:
    """Relative to the first shot's, from the settings that every shot records."""
    exposures = np.ones(len(exifs))
    for name, power in {"seconds": 1, "iso": 1, "f_number": -2}.items():
        values = np.array([getattr(exif, name) for exif in exifs], float)
        if (values > 0).all():
            exposures *= (values / values[0]) ** power
    return exposures


def _as_linear(frame: RawFrame) -> RawFrame:
    """With values of its own, in 16 bits, which take half the memory of floats."""
    shots = np.empty(frame.values.shape, np.uint16)
    for top in range(0, len(shots[0]), STRIP):
        light = frame.settings.linear(frame.values[:, top : top + STRIP])
        shots[:, top : top + STRIP] = light.mul_(FULL_SCALE).round_().numpy()
    settings = replace(frame.settings, black=0, white=FULL_SCALE, gamma=1)
    return replace(frame, values=shots, settings=settings)


def _match_exposures(shots: Shots, exposures: NDArray[np.float64]) -> None:
    """To the first shot's, or less where another's highlights would not fit. In place."""
    gains = 1 / exposures
    gains /= max(1, max(x.max() * gain for x, gain in zip(shots, gains, strict=True)) / FULL_SCALE)
    shorter = None
    for index in exposures.argsort():
        shot = shots[index]
        is_clipped = shot > OVEREXPOSURE * FULL_SCALE
        shot[...] = cv2.addWeighted(shot, gains[index], shot, 0, 0)
        if shorter is not None:
            # What a longer exposure clipped would otherwise pass for a darker angle.
            np.maximum(shot, shorter, out=shot, where=is_clipped)
        shorter = shot


def _warps(frame: RawFrame, camera: Camera) -> list[Warp] | None:
    angles = np.array(frame.settings.angles)
    order = np.argsort((angles - angles[0]) % 180, kind="stable")
    greys: Any = frame.values[..., 1] if frame.values.ndim == 4 else frame.values
    try:
        warps = find_warps([greys[index] for index in order])
    except AlignmentError as error:
        if not camera.checks:
            return None
        raise UserError(
            f"{frame.source} cannot be aligned: the shot at {angles[order[error.args[0]]]:g}"
            " degrees has too little in common with the others. Shoot again from one place or, if"
            " these are different views, rename them. If they are aligned as they are, set"
            " camera.checks=false."
        ) from error
    return warps and [warps[place] for place in order.argsort()]


def _align(frame: RawFrame, warps: list[Warp]) -> RawFrame:
    shots = frame.values
    if bayer := frame.settings.bayer:
        # Resampling would mix the colours of a Bayer pattern.
        code = getattr(cv2, f"COLOR_Bayer{bayer}2RGB")
        shots = np.stack([cv2.cvtColor(shot, code) for shot in shots])
    for shot, warp in zip(shots[1:], warps[1:], strict=True):
        shot[...] = apply_warp(shot, warp, cv2.INTER_CUBIC)
    return replace(frame, values=shots, settings=replace(frame.settings, bayer=None))
