"""Reading captures, each with the help of its neighbours where its own pixels leave doubt."""

import logging
import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from polrr.camera.capture import Capture
from polrr.camera.checks import FrameChecks, check_frame
from polrr.camera.discovery import find_captures
from polrr.camera.formats import read_headers
from polrr.camera.frame import RawFrame
from polrr.camera.header import Header
from polrr.camera.levels import Scale
from polrr.camera.settings import Camera, as_camera
from polrr.camera.stacks import match_shots
from polrr.utils.errors import UserError
from polrr.utils.memory import fitting_in_memory
from polrr.utils.parallel import threaded_map

log = logging.getLogger(__name__)

# No more neighbours are consulted than this, with no more pixels in all: eight full frames.
MOST_NEIGHBOURS, NEIGHBOUR_PIXELS = 16, 41_000_000
# One for all readers, so that a reader can be pickled for a loader's workers.
_CONSULTING = threading.Lock()


class Neighbours(NamedTuple):
    """What some frames of one camera show."""

    scales: list[Scale]
    checks: list[FrameChecks]


class Reader:
    """Reads the captures of one input or dataset.

    A setting decides how, then the header, then the frame's own values. Only what those leave
    open is settled by the frame's neighbours: the largest few `captures` with the same header.
    """

    def __init__(self, captures: Iterable[Capture], camera: Camera, aligns: bool = True) -> None:
        self.camera, self.aligns = camera, aligns
        by_header = defaultdict(list)
        for capture in captures:
            with suppress(UserError):  # It is refused when its turn comes to be read.
                if not (header := capture.header(camera)).tag:
                    by_header[header].append(capture)
        self.consulted = {header: _brightest(each, header) for header, each in by_header.items()}
        self._neighbours: dict[Header, Neighbours] = {}
        # The neighbours that were consulted last, kept so that they are decoded only once.
        self._loaded: dict[Capture, RawFrame] = {}

    def read(self, capture: Capture) -> RawFrame:
        return self.read_scene([capture])[0]

    def read_scene(self, captures: Sequence[Capture]) -> list[RawFrame]:
        """The shots of one view, such as M and then R."""
        with fitting_in_memory(str(captures[0])):
            return self.finish(captures, self.load(captures))

    def load(self, captures: Sequence[Capture]) -> list[RawFrame]:
        """The shots of one view as they are stored. The first settles the others' scale."""
        kept = [self._loaded.pop(each, None) for each in captures]
        first, *others = (x or y.load(self.camera) for x, y in zip(kept, captures, strict=True))
        if first.scale.is_assumed:
            scales = self._neighbours_of(captures[0], first).scales
            first = first.with_scale(first.scale.settled_by(scales))
        for index, other in enumerate(others):
            if other.scale.is_assumed and other.scale.top <= first.scale.white:
                others[index] = other.with_scale(first.scale)
        return [first, *others]

    def finish(self, captures: Sequence[Capture], loaded: list[RawFrame]) -> list[RawFrame]:
        """Match the shots of each stack, and refuse a first frame that is being misread."""
        frames = list(map(self.matched, captures, loaded, strict=True))
        if self.camera.checks and not frames[0].header.tag:
            own = check_frame(frames[0], self.camera)
            others = self.checks_beside(captures[0], frames[0], own)
            frames[0] = own.accept(frames[0], others, warn=len(frames) == 1)
        for other in frames[1:]:
            require_same_size(frames[0], other)
        return frames

    def matched(self, capture: Capture, frame: RawFrame) -> RawFrame:
        if not capture.angles or frame.header.tag:
            return frame
        exifs = [read_headers(file, self.camera)[page].exif for file, page in capture.parts]
        return match_shots(frame, exifs, self.camera, self.aligns)

    def checks_beside(
        self, capture: Capture, frame: RawFrame, own: FrameChecks
    ) -> list[FrameChecks]:
        return self._neighbours_of(capture, frame).checks if own.leaves_doubt else []

    def _neighbours_of(self, capture: Capture, frame: RawFrame) -> Neighbours:
        consulted = self.consulted.get(frame.header, [])
        if consulted in ([], [capture]):
            return Neighbours([], [])
        with _CONSULTING:
            if frame.header not in self._neighbours:
                looks = dict(zip(consulted, threaded_map(self._look, consulted), strict=True))
                seen = {each: look for each, look in looks.items() if look}
                self._loaded = {each: loaded for each, (loaded, _) in seen.items()}
                self._neighbours[frame.header] = Neighbours(
                    [loaded.scale for loaded, _ in seen.values()],
                    [checks for _, checks in seen.values()],
                )
            return self._neighbours[frame.header]

    def _look(self, capture: Capture) -> tuple[RawFrame, FrameChecks] | None:
        try:
            frame = capture.load(self.camera)
            return frame, check_frame(frame, self.camera)
        except Exception:  # Whatever is wrong with it is reported in its own turn.
            return None


def _brightest(captures: list[Capture], header: Header) -> list[Capture]:
    """Bright frames compress worst, so these are the largest files, or equal ones from all over."""
    count = min(MOST_NEIGHBOURS, NEIGHBOUR_PIXELS // (header.pixels * len(captures[0].parts) or 1))
    step = max(len(captures) // (count or 1), 1)
    spread = [each for start in range(step) for each in captures[start::step]]
    return sorted(spread, key=lambda each: -each.files[0].stat().st_size)[:count]


def require_same_size(first: RawFrame, second: RawFrame) -> None:
    if first.shape != second.shape or first.settings.bayer != second.settings.bayer:
        one, other = (f"{x.source} ({x.read_as.partition('. ')[0]})" for x in (first, second))
        raise UserError(
            f"{one} and {other} differ in size or channels. The shots of a scene need the same"
            " size; check the pairing."
        )


class Announcer:
    """Prints each distinct reading once. Sizes do not count, since a dataset can have hundreds."""

    def __init__(self) -> None:
        self._seen = {""}

    def __call__(self, name: object, read_as: str) -> None:
        if (kind := re.sub(r"^[0-9]+x[0-9]+ ", "", read_as)) not in self._seen:
            self._seen.add(kind)
            log.info(f"Read {name} as {read_as}.")


def read(path: str | Path, camera: Camera | str | None = None) -> Tensor:
    """A capture as a model's input: `(1, 4, H, W)` linear angle planes, or `(3, 4, H, W)` colour.

    `path` is a mosaic, or one file or the folder of a stack. A TIFF's frames follow one another
    in the batch.
    """
    camera = as_camera(camera)
    captures = find_captures(Path(path), camera)
    if len({capture.files for capture in captures}) != 1:
        raise UserError(f"{path} holds {len(captures)} captures. Give the file of just one.")
    reader = Reader(captures, camera)
    return torch.cat([reader.read(capture).frames().planes()[0] for capture in captures])
