"""Triples decoded once into memory-mapped files, so that a crop costs only the pixels in it."""

import hashlib
import logging
import shutil
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from numpy.typing import NDArray
from torch import Tensor
from tqdm import tqdm

from polrr.camera import Camera
from polrr.camera.images import quantize, read_header
from polrr.data.triples import Scene
from polrr.files import atomic_write
from polrr.parallel import threaded_map

log = logging.getLogger(__name__)

# Raise this when the reader's output changes, so that old entries are decoded again.
CACHE_VERSION = 1
# Left free for checkpoints and everything else on the disk.
SPARE_BYTES = 2 * 10**9


class TripleStore:
    """Each scene as uint16 `(3, C, 4, H, W)`: M, R and T. Cached or not, the values are the same.

    An entry's file name digests its sources' sizes and times, so a changed file is never served.
    """

    def __init__(self, scenes: list[Scene], camera: Camera, directory: Path | None) -> None:
        self.scenes = scenes
        self.camera = camera
        self.directory = directory
        self._entry_names = [self._entry_name(scene) for scene in scenes] if directory else []

    def __len__(self) -> int:
        return len(self.scenes)

    def __getitem__(self, index: int) -> NDArray[np.uint16]:
        cached = self._open(index)
        return self._decode(index) if cached is None else cached

    def fill(self) -> None:
        """Decode the scenes that the cache lacks, unless it has no room for them."""
        if self.directory is None:
            return
        try:
            self.directory.mkdir(parents=True, exist_ok=True)
            with FileLock(self.directory / ".lock"):
                self._fill(self.directory)
        except OSError as error:
            log.warning(f"Cannot cache ({error}), so files are decoded as needed, which is slower.")

    def _fill(self, directory: Path) -> None:
        missing = [index for index in range(len(self)) if self._open(index) is None]
        if not missing:
            return
        sources = {self._entry_names[index].partition("-")[0] for index in missing}
        for stale in directory.glob("*-*.npy"):
            if stale.name.partition("-")[0] in sources:
                stale.unlink()

        needed = sum(self._size_in_bytes(self.scenes[index]) for index in missing)
        free = shutil.disk_usage(directory).free
        if needed + SPARE_BYTES > free:
            log.warning(
                f"The cache needs {needed / 1e9:.2f} GB and {directory} has {free / 1e9:.2f} GB, so"
                " files are decoded as needed, which is slower. Point data.cache_dir at a larger"
                " disk."
            )
            return
        log.info(f"Caching {len(missing)} triples in {directory}: {needed / 1e9:.2f} GB.")

        def store(index: int) -> None:
            decoded = self._decode(index)
            with atomic_write(directory / self._entry_names[index], durable=True) as stream:
                np.save(stream, decoded)

        for _ in tqdm(threaded_map(store, missing), "Caching", len(missing), disable=None):
            pass

    def _open(self, index: int) -> NDArray[np.uint16] | None:
        if self.directory is None:
            return None
        try:
            return np.load(self.directory / self._entry_names[index], mmap_mode="r")
        except (OSError, ValueError, EOFError):
            return None

    def _decode(self, index: int) -> NDArray[np.uint16]:
        triple, _ = self.scenes[index].read(self.camera)
        return np.stack([quantize(planes) for planes in triple])

    def _size_in_bytes(self, scene: Scene) -> int:
        capture = next(iter(scene.captures.values()))
        header = read_header(capture.files[0], self.camera)
        samples = header.pixels * (4 if capture.angles else 1)
        is_colour = self.camera.bayer or (capture.angles and header.is_colour)
        return 3 * 2 * samples * (3 if is_colour else 1)

    def _entry_name(self, scene: Scene) -> str:
        parts = [(folder, *part) for folder, each in scene.captures.items() for part in each.parts]
        source = [(folder, str(file.resolve()), page) for folder, file, page in parts]
        state = [file_state(file) for _, file, _ in parts]
        return f"{digest(source, self.camera)}-{digest(state, CACHE_VERSION)}.npy"


def to_float(stored: NDArray[np.uint16 | np.float32]) -> Tensor:
    return torch.from_numpy(np.divide(stored, np.float32(65535), dtype=np.float32))


def file_state(file: Path) -> tuple[int, int, int]:
    """Changes whenever the file does, even if a copy restores its modification time."""
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:20]
