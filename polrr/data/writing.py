"""Writing triples in the PolarRR layout, so that they read back with default settings."""

from pathlib import Path

import numpy as np

from polrr.camera.images import quantize, write_png
from polrr.data.triples import FOLDERS, Triple
from polrr.polarization.mosaic import join_mosaic
from polrr.polarization.stokes import ANGLES


def write_triple(directory: Path, name: str, triple: Triple) -> list[Path]:
    """16-bit PNGs: a mosaic in Sony's layout for one channel, and a file per angle for RGB."""
    # A scene this dark would read back as 12 bits aligned low, unless it is visibly aligned high.
    too_dark = triple.mixed.max() < 1 / 16
    written = []
    for folder, planes in zip(FOLDERS, triple, strict=True):
        if len(planes) == 1:
            images = {name: join_mosaic(planes)}
        else:
            images = {f"{name}_{angle:03}": planes[:, i] for i, angle in enumerate(ANGLES)}
        for stem, image in images.items():
            values = quantize(image)
            written.append(directory / folder / f"{stem}.png")
            write_png(written[-1], (values + np.uint16(8)) // 16 * 16 if too_dark else values)
    return written
