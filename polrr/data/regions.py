"""The part of each scene to keep, such as where the view passes through a single pane."""

from pathlib import Path
from typing import NamedTuple

import yaml
from torch import Tensor

from polrr.camera.reader import Shot
from polrr.errors import UserError


class Region(NamedTuple):
    """In pixels of the file, as an image viewer shows them."""

    x: int
    y: int
    width: int
    height: int


def read_regions(path: Path) -> dict[str, Region]:
    """A YAML file of `NAME: [x, y, width, height]` lines."""
    try:
        # BaseLoader leaves names such as 007 and 2024_01 as the text that they are.
        entries = yaml.load(path.read_bytes(), yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(entries, dict):
        raise UserError(f"{path} must hold one line for each scene: NAME: [x, y, width, height].")
    for name, values in entries.items():
        if not (
            isinstance(values, list)
            and len(values) == 4
            and all(str(v).isdecimal() for v in values)
        ):
            raise UserError(
                f"{path}: {name} is {values}. Write [x, y, width, height] in whole pixels."
            )
    return {name.replace("\\", "/"): Region(*map(int, values)) for name, values in entries.items()}


def crop(shot: Shot, region: Region | None) -> Tensor:
    """The shot's samples within the region, shrunk to whole tiles of the sensor's pattern."""
    if region is None:
        return shot.samples
    pixels_per_sample = 2 if shot.is_mosaic else 1
    tile = 2 if shot.bayer else 1
    spans = []
    for start, length, side in zip(
        (region.y, region.x), (region.height, region.width), shot.samples.shape[-2:], strict=True
    ):
        first = -(-start // (pixels_per_sample * tile)) * tile
        last = (start + length) // (pixels_per_sample * tile) * tile
        if last > side or last - first < 8:
            raise UserError(
                f"The region {list(region)} is tiny, or reaches outside {shot.capture}"
                f" ({shot.description}). Correct it in the regions file."
            )
        spans.append(slice(first, last))
    return shot.samples[..., spans[0], spans[1]].contiguous()
