"""Examples decoded once into memory-mapped files, so that a crop costs only the pixels in it."""

import json
import logging
import shutil
import zlib
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from tqdm import tqdm

from polrr.camera.images import quantize
from polrr.data.example import Dataset, Example
from polrr.polarization.frames import Frames
from polrr.utils.files import atomic_write, file_state, locked
from polrr.utils.hashing import digest
from polrr.utils.parallel import threaded_map

log = logging.getLogger(__name__)

# Raise this when the reader's output changes, so that old entries are decoded again.
CACHE_VERSION = 3
# Left free for checkpoints and everything else on the disk.
SPARE_BYTES = 2 * 10**9
# The examples whose pixels go into a dataset's fingerprint.
FINGERPRINTED = 4


class CachedDataset:
    """A dataset's examples with uint16 samples. Cached or not, the values are the same.

    An entry's file name digests its sources' sizes and times, so a changed file is never served.
    `settings` is whatever else decides how those files are read.
    """

    def __init__(self, dataset: Dataset, directory: Path | None, settings: object = None) -> None:
        self.dataset = dataset
        files = getattr(dataset, "files", None)
        self._files = [list(map(Path, files(i))) for i in range(len(dataset))] if files else []
        self.readings = list(map(getattr(dataset, "reading", lambda _: None), range(len(dataset))))
        self._entries: list[Path] = []
        if directory:
            # The pages of one TIFF are several examples with the same files.
            repeats: Counter[str] = Counter()
            for paths, reading in zip(self._files, self.readings, strict=False):
                source = digest([str(path.resolve()) for path in paths], settings)
                repeats[source] += 1
                state = digest([file_state(path) for path in paths], reading, CACHE_VERSION)
                self._entries.append(directory / f"{source}.{repeats[source]}-{state}.safetensors")

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitem__(self, index: int) -> Example:
        return self._open(index) or self._decode(index)

    @cached_property
    def fingerprint(self) -> str:
        """Tells datasets apart by their files' sizes and some pixels, wherever they lie."""
        sizes = [path.stat().st_size for paths in self._files for path in paths]
        chosen = range(len(self))[:: -(-len(self) // FINGERPRINTED) or 1]
        parts = [part.samples for index in chosen for part in self[index].given.values()]
        return digest(len(self), sizes, [zlib.crc32(x.contiguous().numpy().data) for x in parts])

    def fill(self, most_bytes: float = float("inf")) -> None:
        """Decode the examples that the cache lacks, as many as `most_bytes` and the disk allow."""
        if not self._entries:
            return
        directory = self._entries[0].parent
        try:
            with locked(directory):
                self._fill(directory, most_bytes)
        except OSError as error:
            log.warning(f"Cannot cache ({error}), so files are decoded as needed, which is slower.")

    def _fill(self, directory: Path, most_bytes: float) -> None:
        missing = [index for index in range(len(self)) if self._open(index) is None]
        if not missing:
            return
        sources = {self._entries[index].name.partition("-")[0] for index in missing}
        for stale in directory.glob("*-*.safetensors"):
            if stale.name.partition("-")[0] in sources:
                stale.unlink()

        used = sum(entry.stat().st_size for entry in self._entries if entry.exists())
        room = min(shutil.disk_usage(directory).free - SPARE_BYTES, most_bytes - used)
        needed = len(missing) * len(_encode(self._decode(missing[0])))
        log.info(f"Caching {len(missing)} examples in {directory}: about {needed / 1e9:.2f} GB.")
        encoded = threaded_map(lambda index: _encode(self._decode(index)), missing)
        for done, content in enumerate(tqdm(encoded, "Caching", len(missing), disable=None)):
            room -= len(content)
            if room < 0:
                log.warning(
                    f"The cache has no room for {len(missing) - done} examples, so they are decoded"
                    " as needed, which is slower. Point data.cache_dir at a larger disk, or raise"
                    " data.cache_gb."
                )
                return
            with atomic_write(self._entries[missing[done]], durable=True) as stream:
                stream.write(content)

    def _open(self, index: int) -> Example | None:
        if not self._entries:
            return None
        try:
            with safe_open(self._entries[index], "pt") as file:
                record = json.loads(file.metadata()["example"])
                layers: dict[str, Any] = {
                    name: Frames(file.get_tensor(name), layout and tuple(layout), bayer)
                    for name, (layout, bayer) in record.pop("forms").items()
                }
        except OSError, SafetensorError:
            return None
        return Example(**record, **layers)

    def _decode(self, index: int) -> Example:
        example = self.dataset[index].check()
        return example.map(lambda part: part.map(lambda x: torch.from_numpy(quantize(x))))


def _encode(example: Example) -> bytes:
    record = {key: getattr(example, key) for key in ("name", "additive", "description")}
    record["forms"] = {name: (part.layout, part.bayer) for name, part in example.given.items()}
    tensors = {name: part.samples.contiguous() for name, part in example.given.items()}
    return safetensors.torch.save(tensors, {"example": json.dumps(record)})


def to_float(stored: Frames) -> Frames:
    white = np.float32(65535)
    return stored.map(lambda x: torch.from_numpy(np.divide(x.numpy(), white, dtype=np.float32)))
