"""Writing files whole, and listing them in the order that people expect."""

import csv
import errno
import io
import itertools
import json
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, SoftFileLease
from natsort import natsort_keygen, ns

from polrr.utils.errors import UserError
from polrr.utils.hashing import digest

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
# Ten seconds in all, which is longer than it takes to read a checkpoint.
REPLACE_ATTEMPTS, REPLACE_PAUSE = 100, 0.1
# Sorts `shot2` before `shot10`, in the same order on every system.
natural_key = natsort_keygen(alg=ns.IGNORECASE)
# What `flock` gives on a file system without it, such as some Lustre and NFS mounts.
NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)
# There, the holder keeps touching a file. One left alone for this long belongs to a dead process.
LEASE_SECONDS = 20.0


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """A failed write, such as to a full disk, does not say by itself which file it was for."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error


@contextmanager
def atomic_write(path: Path, durable: bool = False) -> Iterator[BinaryIO]:
    """Yield a stream whose contents replace `path` only once they are complete.

    With `durable`, they also reach the disk first, and so survive a power cut.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    # Its length does not depend on the name's, which may be near the limit.
    partial = path.with_name(f".{digest(path.name)}.partial")
    try:
        with errors_naming(path):
            with partial.open("wb") as stream:
                yield stream
                if durable:
                    stream.flush()
                    os.fsync(stream.fileno())
            _replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _replace(source: Path, target: Path) -> None:
    """Windows and its shares refuse while another process, such as `eval`, has the target open."""
    for _ in range(REPLACE_ATTEMPTS):
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(REPLACE_PAUSE)
    return os.replace(source, target)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as stream:
        # The bytes of a Latin-1 file name become escapes, which JSON reads back as they were.
        stream.write(text.encode(errors="backslashreplace"))


def append_text(path: Path, text: str) -> None:
    with errors_naming(path), path.open("ab") as stream:
        stream.write(text.encode(errors="backslashreplace"))


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, default=str) + "\n")


def as_json(content: Any) -> Any:
    """As a JSON file gives it back, with lists for tuples."""
    return json.loads(json.dumps(content))


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    write_text(path, csv_text(rows))


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Text that a spreadsheet would run as a formula is marked as text, with an apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows(
        [
            f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
            for cell in row
        ]
        for row in rows
    )
    return text.getvalue()


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged ({error}). Restore it, or write it again.") from error


def file_state(file: Path) -> tuple[int, int, int]:
    """Changes whenever the file does, even if a copy restores its modification time."""
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def output_folder(output: str | None, command: str) -> Path:
    """`output`, or a name under `runs/` that no other process can also have been given."""
    if output:
        return Path(output)
    stamp = time.strftime("%Y%m%d-%H%M%S")
    for attempt in itertools.count(1):
        folder = Path("runs", f"{command}-{stamp}" + (f"-{attempt}" if attempt > 1 else ""))
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            return folder
    raise AssertionError


def refuse_existing(paths: Iterable[Path]) -> None:
    """Check, before any is written, that files will replace neither older ones nor each other."""
    planned = set()
    for path in paths:
        if path in planned:
            raise UserError(f"Two inputs would both be written to {path}. Rename one.")
        planned.add(path)
        if os.path.exists(path):  # Unlike Path.exists, it accepts a name that is too long.
            raise UserError(f"{path} already exists. Choose another output=DIR, or move it away.")


@contextmanager
def locked(folder: Path, wait: bool = True) -> Iterator[None]:
    """Without `wait`, raises `filelock.Timeout` if a live process holds the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    lock: AbstractContextManager[object]
    try:
        lock = FileLock(folder / ".lock", fallback_to_soft=False).acquire(blocking=wait)
    except OSError as error:
        if error.errno not in NO_FLOCK:
            raise
        lease = SoftFileLease(folder / ".lease", lease_duration=LEASE_SECONDS)
        lock = lease.acquire(timeout=-1 if wait else 1.5 * LEASE_SECONDS)
    with lock:
        yield
