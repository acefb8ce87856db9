"""The one reader: a capture's files to linear angle planes, or a reason to refuse them."""

import logging
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from polrr.camera.capture import as_stored
from polrr.camera.captures import Capture, find_captures
from polrr.camera.formats import MOST_PIXELS, array_pages
from polrr.camera.frame import RawFrame
from polrr.camera.header import Header
from polrr.camera.images import as_image
from polrr.camera.patterns import Pattern, pattern_of
from polrr.camera.reading import Reading, Stored
from polrr.camera.settings import Camera, as_camera
from polrr.camera.survey import NO_PATTERN, SURVEYED_BYTES, Verdict, decide
from polrr.errors import UserError
from polrr.memory import fitting_in_memory
from polrr.parallel import threaded_map
from polrr.polarization.frames import Frames
from polrr.polarization.mosaic import Layout
from polrr.polarization.stokes import ANGLES

log = logging.getLogger(__name__)

SOURCE = "The array"


@dataclass
class Shot:
    """A capture in linear light, from 0 to 1."""

    capture: Capture
    stored: Stored
    # `(C, 4, H, W)` as the sensor sampled them: a colour mosaic is still one channel.
    samples: Tensor
    reading: Reading
    description: str
    # The description and what the camera's files leave open, to follow "Read NAME as".
    account: str

    @property
    def bayer(self) -> str | None:
        return self.reading.bayer

    @property
    def layout(self) -> Layout | None:
        """Where each angle lies in a mosaic's tile. None for stacks and quad views."""
        return self.reading.layout

    def frames(self) -> Frames:
        """A batch of one."""
        return Frames(self.samples[None], self.layout, self.bayer)

    def planes(self) -> Tensor:
        """A model's input: `(1, 4, H, W)`, or `(3, 4, H, W)` for colour."""
        return self.frames().planes()[0]


class Announcer:
    """Prints each distinct reading once. Sizes do not count, since a dataset can have hundreds."""

    def __init__(self) -> None:
        self._seen = {""}

    def __call__(self, name: object, account: str) -> None:
        if (kind := re.sub(r"^[0-9]+x[0-9]+ ", "", account)) not in self._seen:
            self._seen.add(kind)
            log.info(f"Read {name} as {account}.")


class Reader:
    """Reads the scenes of one input or dataset, having decided once how.

    A scene is a capture, followed by any others of the same view, such as M and then R. With
    `wanted`, the scenes only give evidence, and just these captures will be read.
    """

    def __init__(
        self,
        scenes: Iterable[Sequence[Capture]],
        camera: Camera,
        wanted: Iterable[Capture] | None = None,
    ) -> None:
        self.camera = camera
        # Frames that were decoded to decide, kept until they are read.
        self._decoded: dict[Capture, Stored] = {}
        self._room = SURVEYED_BYTES
        self._verdicts: dict[Capture, Verdict] = {}
        cameras: defaultdict[Header, tuple[list[Capture], list[Capture]]]
        cameras = defaultdict(lambda: ([], []))
        for scene in scenes:
            for index, capture in enumerate(scene):
                with suppress(UserError):  # It is refused when its turn comes to be read.
                    if capture.verdict is None:
                        cameras[capture.header(camera)][index > 0].append(capture)
        chosen = None if wanted is None else set(wanted)
        groups = [
            (header, leading, others)
            for header, (leading, others) in cameras.items()
            if chosen is None or not chosen.isdisjoint(leading + others)
        ]
        # Threads share out the cameras or, if there is only one, its frames.
        across, within = (None, 0) if len(groups) > 1 else (0, None)
        verdicts = threaded_map(lambda each: self._decide(*each, threads=within), groups, across)
        for (_, leading, others), verdict in zip(groups, verdicts, strict=True):
            self._verdicts |= dict.fromkeys(leading + others, verdict)

    def settled(self, capture: Capture) -> Capture:
        """A copy that carries the decision, for `read_scene` in any process."""
        return replace(capture, verdict=capture.verdict or self._verdicts.get(capture))

    def load(self, capture: Capture) -> tuple[Stored, Verdict]:
        stored = self._decoded.pop(capture, None) or capture.load(self.camera)
        return stored, self.settled(capture).verdict or decide([stored], self.camera)

    def checked(self, capture: Capture, is_alone: bool = True) -> tuple[Stored, Verdict]:
        """As `load`, unless the pixels show signs of misreading."""
        with fitting_in_memory(str(capture)):
            stored, verdict = self.load(capture)
            check(stored, verdict, is_alone)
        return stored, verdict

    def read(self, captures: Sequence[Capture]) -> list[Shot]:
        """The shots of one scene. The first is checked for signs of misreading."""
        shots: list[Shot] = []
        for capture in captures:
            with fitting_in_memory(str(capture)):
                loaded = self.load(capture) if shots else self.checked(capture, len(captures) == 1)
                shots.append(develop(capture, *loaded))
            require_same_size(shots[0], shots[-1])
        return shots

    def _decide(
        self, header: Header, leading: list[Capture], others: list[Capture], threads: int | None
    ) -> Verdict:
        if header.tag:
            return Verdict.of_tag(header.tag)
        return decide(self._survey(leading, threads), self.camera, self._survey(others, threads))

    def _survey(self, captures: list[Capture], threads: int | None) -> Iterator[Stored]:
        """Bright frames compress worst, so large files come first, and equal ones from all over."""
        shuffled = random.Random(0).sample(captures, len(captures))
        ordered = sorted(shuffled, key=lambda each: -each.files[0].stat().st_size)
        return filter(None, threaded_map(self._keep, ordered, threads if ordered[1:] else 0))

    def _keep(self, capture: Capture) -> Stored | None:
        try:
            stored = capture.load(self.camera)
        except UserError:
            return None
        self._room -= stored.values.nbytes
        if self._room >= 0:
            self._decoded[capture] = stored
        return stored


def develop(capture: Capture, stored: Stored, verdict: Verdict) -> Shot:
    reading = verdict.reading(stored)
    samples = reading.develop(stored.values)
    return Shot(
        capture, stored, samples, reading, verdict.describe(stored), verdict.account(stored)
    )


def check(stored: Stored, verdict: Verdict, is_alone: bool) -> None:
    if not verdict.camera.checks:
        return
    if fault := verdict.misreading(stored):
        raise UserError(
            f"{stored.source} {fault} If it is right as it is, set camera.checks=false."
        )
    # Among its camera's mosaics it may be a view of unpolarized light, which is no mistake.
    is_mosaic = not stored.angles and not verdict.camera.quad_view
    if is_alone and is_mosaic and pattern_of(stored.values, verdict.camera) == Pattern.NONE:
        log.warning(f"{stored.source} {NO_PATTERN}")


def require_same_size(first: Shot, second: Shot) -> None:
    if (first.samples.shape, first.bayer) != (second.samples.shape, second.bayer):
        raise UserError(
            f"{first.capture} ({first.description}) and {second.capture} ({second.description})"
            " differ in size or channels. The shots of a scene need the same size; check the"
            " pairing."
        )


def read(path: str | Path, camera: Camera | str | None = None) -> Tensor:
    """A capture as a model's input: `(1, 4, H, W)` linear angle planes, or `(3, 4, H, W)` colour.

    `path` is a mosaic, or one file or the folder of a stack. A TIFF's frames follow one another
    in the batch.
    """
    camera = as_camera(camera)
    captures = find_captures(Path(path), camera)
    if len({capture.files for capture in captures}) != 1:
        raise UserError(f"{path} holds {len(captures)} captures. Give the file of just one.")
    reader = Reader(([capture] for capture in captures), camera)
    return torch.cat([reader.read([capture])[0].planes() for capture in captures])


def load_one(path: Path, camera: Camera) -> tuple[Stored, Verdict]:
    """The one view in a file, or in the folder of a stack, checked."""
    captures = find_captures(path, camera)
    if len(captures) != 1:
        raise UserError(
            f"{path} holds {len(captures)} views. Give just one, or use `polrr predict` for all."
        )
    return Reader([captures], camera).checked(captures[0])


def read_shot(capture: Capture, camera: Camera) -> Shot:
    return read_scene([capture], camera)[0]


def read_scene(captures: list[Capture], camera: Camera) -> list[Shot]:
    """Shots of one view, such as M and R. Unless they are `settled`, they alone decide how."""
    return Reader([captures], camera).read(captures)


class FrameReader:
    """Decides on the first frame, and again only if a later one contradicts that."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self._decided: dict[object, Verdict] = {}

    def reset(self) -> None:
        self._decided = {}

    def __call__(self, frame: str | PathLike[str] | ArrayLike) -> RawFrame:
        if isinstance(frame, str | PathLike):
            return RawFrame.of(*load_one(Path(frame), self.camera))
        if isinstance(frame, torch.Tensor):
            frame = frame.detach().cpu()
            frame = frame.float() if frame.is_floating_point() else frame
        return RawFrame.of(*self._load(frame))

    def _load(self, frame: ArrayLike) -> tuple[Stored, Verdict]:
        stored = self._stored(frame)
        form = stored.values.shape, stored.values.dtype
        if verdict := self._decided.get(form):
            with suppress(UserError):  # A dark first frame can hide some of the bits.
                verdict.reading(stored)
                return stored, verdict
        verdict = decide([stored], self.camera)
        check(stored, verdict, is_alone=True)
        self._decided = {form: verdict}
        return stored, verdict

    def _stored(self, frame: ArrayLike) -> Stored:
        try:
            array = np.asarray(frame)
        except ValueError as error:
            raise UserError(f"{SOURCE} has images of different sizes.") from error
        pages = array_pages(array, self.camera, SOURCE)
        if pages.shape[1] * pages.shape[2] > MOST_PIXELS:
            raise UserError(f"{SOURCE} is past the limit of 64 megapixels. Crop it.")
        if len(pages) == 1:
            return as_stored(as_image(pages[0], SOURCE), self.camera)
        angles = self.camera.angles or ANGLES[: len(pages)]
        if len(pages) != len(angles) or len(pages) < 3 or self.camera.pages == "frames":
            raise UserError(
                f"{SOURCE} holds {len(pages)} images. Give frames one at a time, to polrr.Stream."
                " If they are the angles of one view, name those in Camera(angles=...)."
            )
        return Stored(np.stack(np.broadcast_arrays(*(as_image(x, SOURCE) for x in pages))), angles)
