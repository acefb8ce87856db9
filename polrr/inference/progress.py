"""What `predict` has done in an output folder, so that an interrupted job can be finished."""

import csv
import logging
import shlex
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import Timeout

from polrr.camera.capture import Capture
from polrr.utils.files import append_text, csv_text, file_state, locked, refuse_existing, write_csv
from polrr.utils.hashing import digest

log = logging.getLogger(__name__)

TABLE = "results.csv"
# Holds the lock and, for each unfinished job, a folder with a file for each capture it has begun.
WORK_FOLDER = ".predict"


class Row(NamedTuple):
    name: str
    read_as: str
    clipped: float | None
    expected_error: float | None
    advice: str | None
    removed: float | None


class Progress:
    """Only a run with the same `job` continues another."""

    def __init__(self, output: Path, job: str) -> None:
        self.output, self.table = output, output / TABLE
        self._folder = output / WORK_FOLDER / job
        self._listed: set[str] = set()

    @contextmanager
    def resumed(self, captures: list[Capture]) -> Iterator[None]:
        """One run at a time writes to a folder. The captures are forgotten once all are done."""
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self._folder.parent, wait=False))
            except Timeout:
                log.info(f"Waiting for another predict to finish with {self.output}.")
                stack.enter_context(locked(self._folder.parent))
            try:
                yield
            except KeyboardInterrupt, OSError:
                output = shlex.quote(str(self.output))
                log.info(f"To finish, run the same command with output={output}")
                raise
            for capture in captures:
                self.film_frame(capture).unlink(missing_ok=True)
                self._note(capture).unlink(missing_ok=True)
            with suppress(OSError):  # The same job on another input may be unfinished.
                self._folder.rmdir()

    def open_table(self) -> None:
        """Earlier rows stay, with any new column empty. Another table is never replaced."""
        if not self.table.exists():
            return
        with self.table.open(encoding="utf-8-sig", errors="replace", newline="") as stream:
            header, *rows = [*filter(None, csv.reader(stream))] or [list(Row._fields)]
        if tuple(header) not in (Row._fields, Row._fields[:-1]):
            refuse_existing([self.table])
        write_csv(
            self.table, [Row._fields, *(x + [""] * (len(Row._fields) - len(x)) for x in rows)]
        )
        self._listed = {csv_text([row[:1]]) for row in rows}

    def add(self, row: Row) -> None:
        if not self.table.exists():
            write_csv(self.table, [Row._fields])
        append_text(self.table, csv_text([row]))

    def begin(self, capture: Capture, continues_view: bool) -> None:
        """From now on its pictures are this job's, which may write them again."""
        self._folder.mkdir(parents=True, exist_ok=True)
        self._note(capture).write_text("continues" * continues_view)

    def was_begun(self, capture: Capture) -> bool:
        return self._note(capture).exists()

    def is_done(self, capture: Capture) -> bool:
        name = csv_text([[capture.name]]).encode(errors="backslashreplace").decode()
        return name in self._listed and self.was_begun(capture)

    def continues_view(self, capture: Capture) -> bool:
        return bool(self._note(capture).read_text())

    def film_frame(self, capture: Capture) -> Path:
        return self._note(capture).with_suffix(".jpg")

    def _note(self, capture: Capture) -> Path:
        """A file that has changed since is another capture."""
        states = None
        with suppress(OSError):  # It fails when it is read.
            states = [file_state(file) for file in capture.files]
        return self._folder / digest(capture.name, states)
