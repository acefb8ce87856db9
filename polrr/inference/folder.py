"""Separating a folder of captures, with reading and writing overlapped with the model."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tqdm import tqdm

from polrr.camera.captures import PREVIEW_FOLDER, VIEW_FOLDER, Capture
from polrr.camera.frame import RawFrame
from polrr.camera.images import write_png
from polrr.camera.reader import Announcer, Reader
from polrr.camera.reading import Stored
from polrr.camera.survey import Verdict
from polrr.camera.video import VIDEO_SUFFIXES, open_video
from polrr.errors import UserError
from polrr.files import natural_key, refuse_existing, write_csv
from polrr.hardware import threads_per_operation
from polrr.inference.film import FEWEST_FRAMES, Film
from polrr.inference.result import Result
from polrr.inference.stream import Stream
from polrr.inference.tone import to_codes
from polrr.memory import fitting_in_memory
from polrr.models import PaneNet
from polrr.parallel import Item, threaded_map
from polrr.reports.pictures import LARGEST_ERROR, captioned, heat_map, sheet

log = logging.getLogger(__name__)

PREVIEW_SIDE = 640
TABLE = "results.csv"
COLUMNS = ("name", "read_as", "clipped", "expected_error", "advice")
LAST_NUMBER = re.compile(r"[-_ .]*(page)?[0-9]+(?=[^0-9/]*$)")
NAMED_AT_MOST = 20
# The shipped model's share of the work on a folder. The PNGs take the other cores.
MODELS_SHARE = 0.4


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
    failures: list[UserError] = field(default_factory=list)
    rows: list[tuple[Any, ...]] = field(default_factory=list)

    def paths(self, name: str) -> dict[str, Path]:
        layers = {x: self.output / f"{name}_{x}.png" for x in ("transmission", "reflection")}
        return layers | {x: self.output / x / f"{name}.png" for x in (VIEW_FOLDER, PREVIEW_FOLDER)}

    def film_path(self, series: str) -> Path:
        return self.output / PREVIEW_FOLDER / f"{series}.mp4"

    def run(self, captures: list[Capture]) -> None:
        """No capture's fault ends the folder: it is added to `failures`."""
        captures = sorted(captures, key=lambda each: natural_key(series_of(each)))
        pictures = (path for each in captures for path in self.paths(each.name).values())
        lengths = Counter(map(series_of, captures))
        films = (self.film_path(each) for each in lengths if lengths[each] >= FEWEST_FRAMES)
        refuse_existing([*pictures, *films])
        self._earlier_rows()

        threads = torch.get_num_threads()
        if len(captures) > 1 and isinstance(self.stream.model.network, PaneNet):
            threads = max(round(threads * MODELS_SHARE), 1)
        with threads_per_operation(threads):
            self._write_all(captures)
        if self.rows:
            write_csv(self.output / TABLE, [COLUMNS, *self._earlier_rows(), *self.rows])
        self.failures.sort(key=lambda error: natural_key(str(error)))

    def _write_all(self, captures: list[Capture]) -> None:
        written = threaded_map(self._surviving(self._write), self._separated(captures))
        done = filter(None, tqdm(written, "Separating", len(captures), disable=None))
        for series, frames in groupby(done, lambda each: series_of(each[0])):
            with ExitStack() as cleanup:
                film = None
                for capture, row, picture, is_new_view in frames:
                    self.rows.append(row)
                    film = film or cleanup.enter_context(self._film(series, capture))
                    film.add(picture, is_new_view)

    def report_poor_results(self) -> None:
        poor = [f"\n  {name}: {advice}." for name, *_, advice in self.rows if advice]
        if poor:
            rest = f"\n  {self.output / TABLE} has the rest." * (len(poor) > NAMED_AT_MOST)
            listed = "".join(poor[:NAMED_AT_MOST]) + rest
            log.warning(f"{len(poor)} of {len(self.rows)} may not have come out well:{listed}")

    def _earlier_rows(self) -> list[list[str]]:
        """Of other captures in the same folder. A table that is not ours is never replaced."""
        path = self.output / TABLE
        if not path.exists():
            return []
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
            rows = list(csv.reader(stream))
        if rows[:1] != [list(COLUMNS)]:
            refuse_existing([path])
        return rows[1:]

    def _separated(self, captures: list[Capture]) -> Iterator[tuple[Capture, Result]]:
        reader = Reader(([capture] for capture in captures), self.stream.camera)
        announce = Announcer()
        previous: Capture | None = None

        def separate(loaded: tuple[Capture, Stored, Verdict]) -> tuple[Capture, Result]:
            nonlocal previous
            capture, stored, verdict = loaded
            if previous is None or series_of(previous) != series_of(capture):
                self.stream.reset()
            result, previous = self.stream.process(RawFrame.of(stored, verdict)), capture
            announce(capture, result.read_as)
            return capture, result

        loaded = threaded_map(self._surviving(lambda x: (x, *reader.checked(x))), captures)
        return filter(None, map(self._surviving(separate), filter(None, loaded)))

    def _write(
        self, separated: tuple[Capture, Result]
    ) -> tuple[Capture, tuple[Any, ...], NDArray[np.uint8], bool]:
        """Returns the capture's row, and its picture for a film."""
        capture, result = separated
        paths = self.paths(capture.name)
        with fitting_in_memory(str(capture)):
            for name in ("transmission", "reflection"):
                if (layer := getattr(result, name)) is not None:
                    write_png(paths[name], _channels_first(to_codes(layer)))
            write_png(paths[VIEW_FOLDER], _channels_first(result.view()))
            small = result.thumbnails(PREVIEW_SIDE)
        tiles = [captioned(_channels_first(picture), title) for title, picture in small.items()]
        if (errors := result.map_at("expected_error", small["transmission"].shape[:2])) is not None:
            title = f"expected error, from 0 to {LARGEST_ERROR}"
            tiles.append(captioned(heat_map(torch.from_numpy(errors) / LARGEST_ERROR), title))
        write_png(paths[PREVIEW_FOLDER], sheet([tiles]))

        error = result.expected_error
        figures = round(result.clipped, 5), None if error is None else round(error, 5)
        row = capture.name, result.read_as, *figures, result.advice
        return capture, row, np.hstack(list(small.values())[:2]), result.is_new_view

    def _film(self, series: str, first: Capture) -> Film:
        file = first.files[0]
        stated = open_video(file).rate if file.suffix.lower() in VIDEO_SUFFIXES else None
        return Film(
            self.film_path(series), stated or Fraction(self.frame_rate).limit_denominator(1001)
        )

    def _surviving(self, step: Callable[[Item], Any]) -> Callable[[Item], Any]:
        def guarded(item: Item) -> Any:
            try:
                return step(item)
            except UserError as error:
                self.failures.append(error)
                return None

        return guarded


def _channels_first(image: NDArray[Any]) -> NDArray[Any]:
    return np.atleast_3d(image).transpose(2, 0, 1)
