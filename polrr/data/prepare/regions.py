"""The part of each scene to keep, such as where the view passes through a single pane."""

from pathlib import Path
from typing import NamedTuple

import yaml

from polrr.camera.frame import RawFrame
from polrr.polarization.frames import Frames
from polrr.utils.errors import UserError

# In samples: the least that a model or a check can do anything with.
SMALLEST_SIDE = 8


class Region(NamedTuple):
    """In pixels of the file, as an image viewer shows them."""

    x: int
    y: int
    width: int
    height: int


def read_regions(path: Path) -> dict[str, Region | None]:
    """A YAML file of `NAME: [x, y, width, height]` lines. `NAME: null` is the whole view."""
    try:
        # Nodes keep names such as 007 and 2024_01 as text, and show a name given twice.
        document = yaml.compose(path.read_bytes())
    except yaml.YAMLError as error:
        raise UserError(f"{path} is not valid YAML: {error}") from error
    if document is None:
        return {}
    if not isinstance(document, yaml.MappingNode):
        raise UserError(f"{path} must hold one line for each scene: NAME: [x, y, width, height].")
    regions: dict[str, Region | None] = {}
    for key, entry in document.value:
        name = str(key.value).replace("\\", "/")
        place = f"{path}, line {key.start_mark.line + 1}"
        values = [str(v.value) for v in entry.value] if isinstance(entry, yaml.SequenceNode) else []
        is_whole = entry.value == "null"
        if not is_whole and (len(values) != 4 or not all(map(str.isdecimal, values))):
            raise UserError(f"{place}: write {name}: [x, y, width, height] in whole pixels.")
        if name in regions:
            raise UserError(f"{place} gives {name} a second region. Keep one.")
        regions[name] = None if is_whole else Region(*map(int, values))
    return regions


def crop(frame: RawFrame, region: Region | None) -> Frames:
    """The samples within the region, shrunk to whole tiles of the pattern."""
    frames = frame.frames()
    if region is None:
        return frames
    tile = 2 if frames.bayer else 1
    step = tile * (1 if frame.settings.form == "stack" else 2)
    top, left = (-(-start // step) * tile for start in (region.y, region.x))
    bottom = (region.y + region.height) // step * tile
    right = (region.x + region.width) // step * tile
    height, width = frames.size
    if bottom > height or right > width or min(bottom - top, right - left) < SMALLEST_SIDE:
        raise UserError(
            f"The region {list(region)} is tiny, or reaches outside {frame.source}"
            f" ({frame.read_as.partition(' ')[0]}). Correct it in the regions file."
        )
    return frames.crop(top, left, bottom - top, right - left)
