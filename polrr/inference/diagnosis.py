"""What is right and wrong with a capture or a pair, in words and pictures."""

import math
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from polrr.camera.checks import FrameChecks
from polrr.camera.frame import RawFrame
from polrr.camera.images import quantize, write_png
from polrr.camera.pairs import check_pair
from polrr.evaluation.pictures import Picture, captioned, display, heat_map, sheet, shrink
from polrr.polarization.frames import Frames
from polrr.polarization.mosaic import demosaic, join_mosaic
from polrr.polarization.stokes import (
    ANGLES,
    degree_and_angle,
    exposure_mask,
    mean_of_angles,
    stokes,
)
from polrr.polarization.tone import gamma_decode, gamma_encode

TILE_SIDE = 480
LEGEND_HEIGHT = 14
# Above this share of saturated pixels, or with the highlights below this level, shoot again.
MOST_SATURATED = 0.02
DIMMEST_HIGHLIGHTS = 0.1
# Below this mean degree of polarization, the angles say little about the layout or the glass.
WEAK_POLARIZATION = 0.1


class Finding(NamedTuple):
    check: str
    is_problem: bool
    message: str


def shot_findings(frame: RawFrame, own: FrameChecks, misreading: str | None) -> list[Finding]:
    planes = frame.frames().samples[0]
    saturated = 1 - float(exposure_mask(planes).mean())
    highlights = float(np.quantile(planes[..., ::3, ::3].numpy(), 0.999))
    exposure = (
        f"{saturated:.2%} of the pixels are saturated, and the highlights reach {highlights:.0%}"
    )
    if saturated > MOST_SATURATED:
        exposure += ". Shorten the exposure: polarization is lost where any angle clips"
    elif highlights < DIMMEST_HIGHLIGHTS:
        exposure += ". Lengthen the exposure, or check camera.bit_depth"

    i0, i45, i90, i135 = planes.mean(dim=(0, 2, 3)).tolist()
    degree = float(degree_and_angle(stokes(shrink(planes, 128)))[0].mean())
    balance = (i0 + i90) / max(i45 + i135, 1e-9)
    angles = f"(I0 + I90) / (I45 + I135) is {balance:.3f}, mean DoLP {degree:.2f}"
    if degree < WEAK_POLARIZATION:
        angles += ", which is too weak to confirm the layout"

    findings = [
        Finding("read as", False, frame.with_note(own.assumption).read_as),
        Finding(
            "exposure", saturated > MOST_SATURATED or highlights < DIMMEST_HIGHLIGHTS, exposure
        ),
        Finding("angles", False, angles),
        _gamma_finding(own),
    ]
    if misreading:
        findings.append(Finding("reading", True, f"It {misreading}"))
    return findings


def _gamma_finding(own: FrameChecks) -> Finding:
    if own.gamma is None:
        return Finding("linearity", False, "this scene cannot tell")
    if own.gamma != 1:
        return Finding("linearity", True, f"gamma of about {own.gamma:g}")
    return Finding("linearity", False, "consistent with linear light")


def pair_findings(mixed: Frames, reflection: Frames) -> list[Finding]:
    ratio, fit, fault = check_pair(mixed.samples[0], reflection.samples[0])
    measured = "R has too little detail to measure its gain and shift in M"
    if math.isfinite(fit.gain_error):
        measured = f"R appears in M at gain {fit.gain:.2f}, shifted by {fit.shift:.1f} plane pixels"
    negative = float((mean_of_angles(mixed.samples - reflection.samples) < 0).float().mean())
    return [
        Finding("fit", False, measured),
        Finding(
            "balance",
            False,
            f"mean R over mean T is {min(ratio, 1000):.2f}; M - R < 0 in {negative:.1%}",
        ),
        Finding("pair", bool(fault), fault.reason if fault else "sound"),
    ]


def write_shot_pictures(shot: Frames, folder: Path) -> None:
    """The angles as linear 16-bit files at the file's own size, DoLP, AoLP, and an overview."""
    planes = shot.planes()[0]
    angles = planes
    if shot.layout and not shot.bayer:
        angles = demosaic(join_mosaic(planes, shot.layout), shot.layout)
    for index, angle in enumerate(ANGLES):
        write_png(folder / f"angle_{angle:03}.png", quantize(angles[:, index]))
    for name, picture in zip(("dolp", "aolp"), _polarization_pictures(angles), strict=True):
        write_png(folder / f"{name}.png", picture)

    small = shrink(planes, TILE_SIDE)
    angle_tiles = [
        captioned(display(small[:, i, None]), f"{angle} degrees") for i, angle in enumerate(ANGLES)
    ]
    clipped = display(mean_of_angles(small)).copy()
    is_clipped = shrink(1 - exposure_mask(planes), TILE_SIDE).amax(0)[0].numpy() > 0.1
    clipped[:, is_clipped] = np.array([[255], [0], [0]])
    dolp, aolp = degree_and_angle(stokes(small.mean(0)))
    both = captioned(_hue(aolp[0], dolp[0].sqrt()), "AoLP as hue, DoLP as brightness")
    derived = [
        captioned(clipped, "Intensity; saturation in red"),
        *_polarization_pictures(small),
        both,
    ]
    write_png(folder / "overview.png", sheet([angle_tiles, derived]))


def write_pair_picture(mixed: Frames, reflection: Frames, path: Path) -> None:
    """The paper's Fig. 3: subtraction removes the reflection only in linear light."""
    m, r = (shrink(mean_of_angles(shot.planes()[0]), TILE_SIDE) for shot in (mixed, reflection))
    layers = {
        "M": m,
        "R": r,
        "M - R in raw space": m - r,
        "M - R in gamma space": gamma_decode(gamma_encode(m) - gamma_encode(r)),
    }
    write_png(path, sheet([[captioned(display(layer), title) for title, layer in layers.items()]]))


def _polarization_pictures(planes: Tensor) -> tuple[Picture, Picture]:
    degree, angle = (each[0] for each in degree_and_angle(stokes(planes.mean(0))))
    ramp = torch.linspace(0, 1, planes.shape[-1]).expand(LEGEND_HEIGHT, -1)
    angle_ramp = _hue((ramp - 0.5) * math.pi, torch.ones_like(ramp))
    return (
        _with_legend(heat_map(degree), "DoLP", heat_map(ramp), ("0", "0.5", "1")),
        _with_legend(
            _hue(angle, torch.ones_like(angle)), "AoLP", angle_ramp, ("-90", "0", "90 deg")
        ),
    )


def _hue(angle: Tensor, brightness: Tensor) -> Picture:
    hsv = torch.stack([(2 * angle).rad2deg() % 360, torch.ones_like(angle), brightness], dim=-1)
    rgb = torch.from_numpy(cv2.cvtColor(hsv.numpy(), cv2.COLOR_HSV2RGB))
    return quantize(rgb.permute(2, 0, 1), torch.uint8)


def _with_legend(
    picture: Picture, title: str, ramp: Picture, ticks: tuple[str, str, str]
) -> Picture:
    width = picture.shape[2]
    labels = np.full((20, width, 3), 255, np.uint8)
    for share, text in zip((0, 0.5, 1), ticks, strict=True):
        (text_width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)
        origin = round(share * (width - text_width)), 15
        cv2.putText(labels, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
    gap = np.full((3, 3, width), 255, np.uint8)
    return np.concatenate([captioned(picture, title), gap, ramp, labels.transpose(2, 0, 1)], axis=1)
