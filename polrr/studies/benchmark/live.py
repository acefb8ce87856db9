"""From a camera's array to T at full resolution: polrr beside polanalyser's closed form."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polrr.camera import Camera
from polrr.inference.stream import Stream, separate
from polrr.models.separator import Separator
from polrr.polarization.mosaic import SONY_LAYOUT, join_mosaic
from polrr.polarization.stokes import ANGLES
from polrr.simulation.glass import GlassSettings
from polrr.simulation.sensor import SensorSettings
from polrr.simulation.settings import SceneSettings
from polrr.simulation.simulator import simulate
from polrr.simulation.sources import SceneSource
from polrr.utils.errors import import_extra

VARIANTS = ("polanalyser", "Stream", "Stream, view()", "separate")
# The camera pans there and back, by this share of the view each frame. That is fast enough for
# `Stream` to run its network as often as it ever does between cuts.
FRAMES, PAN = 24, 0.005
SCENE_SIDE = 384


def write_panorama(path: Path, form: str, height: int, width: int) -> None:
    """A 12-bit mosaic that is wider than the view, of which a few per cent saturates."""
    scenes = SceneSource(SceneSettings(), Camera()).bank(range(2), SCENE_SIDE)
    size = height // 2, (width + FRAMES // 2 * _stride(width)) // 2
    glass, sensor = GlassSettings(near_normal=0), SensorSettings(exposure=(1.25, 1.25))
    shot = simulate(scenes, [0], size, glass, sensor, form).shoot_mixture()
    np.save(
        path, (join_mosaic(shot.samples[0, 0], SONY_LAYOUT) * 4095).round().numpy().astype("u2")
    )


def live_work(
    variant: str, path: Path, width: int, bits: int, camera: Camera, model: Separator
) -> list[Callable[[], object]]:
    """A call for each frame."""
    panorama = np.load(path) if bits == 12 else (np.load(path) >> 4).astype(np.uint8)
    steps = [min(index, FRAMES - index) for index in range(FRAMES)]
    views = {x: panorama[:, x * _stride(width) :][:, :width].copy() for x in set(steps)}
    stream = Stream(camera, model)
    process: Callable[[NDArray[Any]], object]
    if variant == "polanalyser":
        process = _closed_form(bool(camera.bayer))
    elif variant == "separate":
        process = partial(separate, camera=camera, model=model)
    else:
        process = stream if variant == "Stream" else lambda frame: stream(frame).view()
    # Only a stream does more for one frame than for another.
    steps = steps if variant.startswith("Stream") else steps[:4]
    return [partial(process, views[step]) for step in steps]


def _closed_form(is_colour: bool) -> Callable[[NDArray[Any]], object]:
    library = import_extra("polanalyser", "benchmark")
    code = library.COLOR_PolarRGB if is_colour else library.COLOR_PolarMono
    angles = np.deg2rad(ANGLES)
    return lambda frame: library.cvtStokesToImin(
        library.calcStokes(library.demosaicing(frame, code), angles)
    )


def _stride(width: int) -> int:
    return 4 * max(round(PAN * width / 4), 1)
