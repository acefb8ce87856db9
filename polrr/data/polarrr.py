"""The paper's dataset, and any other in its layout, such as those that polrr writes."""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from polrr.camera import Camera
from polrr.camera.pairs import check_pair
from polrr.camera.reader import Reader
from polrr.data.example import Example
from polrr.data.triples import FOLDERS, SPLITS, TripleFiles, find_scenes
from polrr.polarization.frames import Frames
from polrr.utils.errors import UserError
from polrr.utils.hashing import digest


class PolarRR:
    """`ROOT/SPLIT/{Mixed,Reflection,Transmission}/NAME`, any two of the three."""

    def __init__(self, root: Path, split: str, camera: Camera) -> None:
        absent = split == "val" and not (root / split).is_dir()
        self.triples = [] if absent else find_scenes(root, split, camera)
        self.names = [triple.name for triple in self.triples]
        # Every split is read alike, so all of them are neighbours.
        splits = {split: self.triples}
        for other in set(SPLITS) - {split}:
            with suppress(UserError, OSError):  # Its faults matter only when it is asked for.
                splits[other] = find_scenes(root, other, camera)
        triples = (each for name in sorted(splits) for each in splits[name])
        captures = (capture for each in triples for capture in each.captures.values())
        # The layers of a dataset match pixel for pixel as they are stored.
        self.reader = Reader(captures, camera, aligns=False)
        consulted = (x.files[0] for each in self.reader.consulted.values() for x in each)
        self._neighbours = digest([file.stat().st_size for file in consulted])

    def __len__(self) -> int:
        return len(self.triples)

    def __getitem__(self, index: int) -> Example:
        triple = self.triples[index]
        raw = self.reader.read_scene(list(triple.captures.values()))
        shots = {folder: x.frames() for folder, x in zip(triple.captures, raw, strict=True)}
        mixed, reflection, transmission = map(shots.get, FOLDERS)
        if mixed is None:
            other = shots["Transmission"].samples
            mixed = shots["Reflection"].map(lambda samples: (samples + other).clamp_max_(1))
        elif triple.paired_by_order:
            _require_one_scene(triple, shots)
        return Example(triple.name, mixed, transmission, reflection, True, raw[0].read_as)

    def files(self, index: int) -> list[Path]:
        return [file for capture in self.triples[index].captures.values() for file in capture.files]

    def reading(self, index: int) -> Hashable:
        first = next(iter(self.triples[index].captures.values()))
        header = first.header(self.reader.camera)
        neighbours = None if header.tag else self._neighbours
        return first.angles, replace(header, height=0, width=0), neighbours


def _require_one_scene(triple: TripleFiles, shots: dict[str, Frames]) -> None:
    for folder in shots.keys() - {"Mixed"}:
        fault = check_pair(shots["Mixed"].planes()[0], shots[folder].planes()[0]).fault
        if fault and fault.kind == "unrelated":
            raise UserError(
                f"{triple.captures['Mixed']} and {triple.captures[folder]} were paired by their"
                " order, but show different scenes. Give the files of each scene the same name."
            )
