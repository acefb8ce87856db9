"""Separating a folder of captures, with reading and writing overlapped with the model."""

import errno
import logging
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from tqdm import tqdm

from polrr.camera.capture import Capture
from polrr.camera.discovery import PREVIEW_FOLDER, VIEW_FOLDER
from polrr.camera.frame import RawFrame
from polrr.camera.images import write_png
from polrr.camera.reader import Announcer, Reader
from polrr.camera.video import VIDEO_SUFFIXES, open_video
from polrr.evaluation.pictures import LARGEST_ERROR, captioned, heat_map, sheet
from polrr.inference.progress import TABLE, Progress, Row
from polrr.inference.result import Result
from polrr.inference.stream import Stream
from polrr.inference.tone import to_codes
from polrr.models import PaneNet
from polrr.utils.errors import UserError
from polrr.utils.files import atomic_write, natural_key, refuse_existing
from polrr.utils.memory import fitting_in_memory
from polrr.utils.parallel import threaded_map, threads_per_operation

log = logging.getLogger(__name__)

PREVIEW_SIDE = 640
LAST_NUMBER = re.compile(r"[-_ .]*(page)?[0-9]+(?=[^0-9/]*$)")
# Fewer numbered files than this make no video.
FEWEST_FRAMES = 3
NAMED_AT_MOST = 20
# The shipped model's share of the work on a folder. The PNGs take the other cores.
MODELS_SHARE = 0.4
# Views with more pixels are taken one at a time, since several would not fit in memory.
LARGE_PIXELS = 13_000_000


def series_of(capture: Capture) -> str:
    """The pages of a file, and files whose names differ only in their last number, share this."""
    series = LAST_NUMBER.sub("", capture.name)
    return series if series.rpartition("/")[2] else f"{series}frames"


@dataclass
class FolderRun:
    stream: Stream
    output: Path
    # Of a series whose file does not state one.
    frame_rate: float = 24
    # A digest of the model and every setting.
    job: str = "job"
    failures: list[UserError] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.progress = Progress(self.output, self.job)

    def paths(self, name: str) -> dict[str, Path]:
        layers = {x: self.output / f"{name}_{x}.png" for x in ("transmission", "reflection")}
        return layers | {x: self.output / x / f"{name}.png" for x in (VIEW_FOLDER, PREVIEW_FOLDER)}

    def film_path(self, series: str) -> Path:
        return self.output / PREVIEW_FOLDER / f"{series}.mp4"

    def run(self, captures: list[Capture]) -> None:
        """No capture's fault ends the folder: it is added to `failures`."""
        captures = sorted(captures, key=lambda each: natural_key(series_of(each)))
        series = {name: list(frames) for name, frames in groupby(captures, series_of)}
        films = {x: y for x, y in series.items() if _is_one_file(y) or len(y) >= FEWEST_FRAMES}
        with self.progress.resumed(captures):
            new = [each for each in captures if not self.progress.was_begun(each)]
            new_films = (x for x, y in films.items() if not any(map(self.progress.was_begun, y)))
            pictures = (path for each in new for path in self.paths(each.name).values())
            refuse_existing([*pictures, *map(self.film_path, new_films)])
            self.progress.open_table()
            left = [each for each in captures if not self.progress.is_done(each)]
            if len(left) < len(captures):
                log.info(f"Continuing: {len(captures) - len(left)} of {len(captures)} are done.")
            self._write_all(left, Reader(captures, self.stream.camera), set(films))
            for name, frames in films.items():
                self._guarded(self.film_path(name), self._write_film, name, frames)
        self.failures.sort(key=lambda error: natural_key(str(error)))

    def report_poor_results(self) -> None:
        poor = [f"\n  {row.name}: {row.advice}." for row in self.rows if row.advice]
        if poor:
            rest = f"\n  {self.output / TABLE} has the rest." * (len(poor) > NAMED_AT_MOST)
            listed = "".join(poor[:NAMED_AT_MOST]) + rest
            log.warning(f"{len(poor)} of {len(self.rows)} need a look:{listed}")

    def _write_all(self, captures: list[Capture], reader: Reader, films: set[str]) -> None:
        is_large = any(header.pixels > LARGE_PIXELS for header in reader.consulted)
        overlaps = len(captures) > 1 and not is_large
        threads = torch.get_num_threads()
        if overlaps and isinstance(self.stream.model.network, PaneNet):
            threads = max(round(threads * MODELS_SHARE), 1)

        def write(separated: tuple[Capture, Result | None]) -> Row | None:
            capture, result = separated
            if result is None:
                return None
            return self._guarded(capture, self._write, capture, result, series_of(capture) in films)

        across = None if overlaps else 0
        with threads_per_operation(threads):
            rows = threaded_map(write, self._separated(captures, reader, across), across)
            for row in filter(None, tqdm(rows, "Separating", len(captures), disable=None)):
                self.progress.add(row)
                self.rows.append(row)

    def _separated(
        self, captures: list[Capture], reader: Reader, threads: int | None
    ) -> Iterator[tuple[Capture, Result | None]]:
        announce = Announcer()
        previous: Capture | None = None

        def separate(capture: Capture, frame: RawFrame | None) -> tuple[Capture, Result | None]:
            nonlocal previous
            if not frame:
                return capture, None
            announce(capture, frame.read_as)
            if previous is None or series_of(previous) != series_of(capture):
                self.stream.reset()
            # A file's layers never depend on another file.
            same_file = previous is not None and previous.files == capture.files
            result = self._guarded(capture, self.stream.process, frame, same_file)
            previous = capture if result else None
            return capture, result

        frames = threaded_map(
            lambda each: self._guarded(each, reader.read, each), captures, threads
        )
        return map(separate, captures, frames, strict=True)

    def _write(self, capture: Capture, result: Result, is_filmed: bool) -> Row:
        paths = self.paths(capture.name)
        with suppress(FileNotFoundError):  # A name that is too long fails before any is written.
            paths["transmission"].stat()
        self.progress.begin(capture, continues_view=not result.is_new_view)
        # R comes first, since once T has been handed out it costs a second run of the filter.
        for name in ("reflection", "transmission"):
            if (layer := getattr(result, name)) is not None:
                write_png(paths[name], _channels_first(to_codes(layer)))
        write_png(paths[VIEW_FOLDER], _channels_first(result.view()))
        small = result.thumbnails(PREVIEW_SIDE)
        tiles = [captioned(_channels_first(picture), title) for title, picture in small.items()]
        if (errors := result.map_at("expected_error", small["transmission"].shape[:2])) is not None:
            title = f"expected error, from 0 to {LARGEST_ERROR}"
            tiles.append(captioned(heat_map(torch.from_numpy(errors) / LARGEST_ERROR), title))
        write_png(paths[PREVIEW_FOLDER], sheet([tiles]))
        if is_filmed:
            with atomic_write(self.progress.film_frame(capture)) as file:
                Image.fromarray(np.hstack(list(small.values())[:2])).save(file, "jpeg", quality=95)

        clipped, error, removed = (
            None if figure is None else round(figure, 5)
            for figure in (result.clipped, result.expected_error, result.removed)
        )
        return Row(capture.name, result.read_as, clipped, error, result.advice, removed)

    def _write_film(self, series: str, frames: list[Capture]) -> None:
        """Numbered files that each show another view are stills, and get none."""
        done = [each for each in frames if self.progress.film_frame(each).exists()]
        if not done or not (_is_one_file(frames) or any(map(self.progress.continues_view, done))):
            return
        file = done[0].files[0]
        stated = open_video(file).rate if file.suffix.lower() in VIDEO_SUFFIXES else None
        pictures = (np.asarray(Image.open(self.progress.film_frame(each))) for each in done)
        rate = stated or Fraction(self.frame_rate).limit_denominator(1001)
        write_film(self.film_path(series), pictures, rate)

    def _guarded[Value](
        self, subject: object, step: Callable[..., Value], *given: Any
    ) -> Value | None:
        """The step's result, or None if it failed. Only a full disk ends the run."""
        try:
            with fitting_in_memory(str(subject)):
                return step(*given)
        except UserError as error:
            self.failures.append(UserError(str(error)))  # Its traceback would hold the frame.
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise
            self.failures.append(UserError(f"{subject} failed: {error}."))
        except Exception as error:
            if not any("unexpectedly" in str(each) for each in self.failures):
                log.exception(f"{subject} failed unexpectedly:")
            self.failures.append(UserError(f"{subject} failed unexpectedly: {error!r}."))
        return None


def _is_one_file(frames: list[Capture]) -> bool:
    return len(frames) > 1 and frames[0].files == frames[-1].files


def _channels_first(image: NDArray[Any]) -> NDArray[Any]:
    return np.atleast_3d(image).transpose(2, 0, 1)


def write_film(path: Path, pictures: Iterable[NDArray[np.uint8]], rate: Fraction) -> None:
    """RGB `(H, W, 3)` pictures as H.264, all at the size of the first."""
    with atomic_write(path) as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("h264", rate, {"preset": "veryfast"})
        stream.cctx.pix_fmt = "yuv420p"
        for index, picture in enumerate(pictures):
            if index == 0:
                # The colour that players expect is sampled at every other pixel.
                size = (max(side // 2 * 2, 2) for side in picture.shape[:2])
                stream.cctx.height, stream.cctx.width = size
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
