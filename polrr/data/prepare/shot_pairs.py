"""Finding the M-R pairs among a photographer's shots."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Protocol

from polrr.camera import Camera
from polrr.camera.capture import Capture
from polrr.camera.discovery import scan
from polrr.camera.pairs import Fault
from polrr.data.triples import FOLDERS, pair_captures
from polrr.utils.errors import UserError
from polrr.utils.parallel import threaded_map

LAYER_BY_FOLDER = {name.casefold(): name for name in FOLDERS}


@dataclass(frozen=True)
class Pair:
    """Named after its first shot. A shot without a partner is a pair of one."""

    name: str
    captures: tuple[Capture, ...]

    def __str__(self) -> str:
        return " + ".join(dict.fromkeys(str(file) for each in self.captures for file in each.files))


class Judged(Protocol):
    @property
    def fault(self) -> Fault | None: ...


class Shots:
    """Every file under a folder: in a pair by name, in a folder's run of M, R, M, R, or unused."""

    def __init__(self, root: Path, camera: Camera) -> None:
        if not root.is_dir():
            raise UserError(
                f"{root} is not a folder. Give the folder of your M and R shots as input=."
            )
        captures, self.unused = scan(root, camera)
        homes: defaultdict[PurePosixPath, dict[str, list[Capture]]]
        homes = defaultdict(lambda: {"Mixed": [], "Reflection": []})
        sequences = defaultdict(list)
        for capture in captures:
            parts = PurePosixPath(capture.name).parts
            layers = [LAYER_BY_FOLDER.get(folder.casefold()) for folder in parts[:-1]]
            layer = next(filter(None, layers), None)
            if layer is None:
                sequences[parts[:-1]].append(capture)
            elif layer == "Transmission":
                self.unused |= dict.fromkeys(capture.files, "prepare derives T from M and R")
            else:
                depth = layers.index(layer)
                named = replace(capture, name="/".join(parts[depth + 1 :]))
                homes[PurePosixPath(*parts[:depth])][layer].append(named)

        self.sequences = list(sequences.values())
        self.pairs = []
        for home, by_layer in homes.items():
            scenes, unpaired = pair_captures(by_layer)
            self.pairs += [Pair(str(home / x.name), tuple(x.captures.values())) for x in scenes]
            self.pairs += [Pair(str(home / each.name), (each,)) for each in unpaired]
        known = {*self.unused, *(file for capture in captures for file in capture.files)}
        others = (file for file in _visible_files(root) if file not in known)
        self.unused |= dict.fromkeys(others, "it is not an image that polrr reads")

    def likely_pairs(self) -> list[tuple[Capture, ...]]:
        """As they are if no shot was missed."""
        guessed = [tuple(run[i : i + 2]) for run in self.sequences for i in range(0, len(run), 2)]
        return [pair.captures for pair in self.pairs] + guessed

    def judged[Result: Judged](self, judge: Callable[[Pair], Result]) -> Iterator[Result]:
        yield from threaded_map(judge, self.pairs)
        for shots in self.sequences:
            yield from _judge_sequence(shots, judge)


def _visible_files(root: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = sorted(each for each in subfolders if not each.startswith("."))
        yield from (Path(folder, name) for name in sorted(files) if not name.startswith("."))


def _judge_sequence[Result: Judged](
    shots: list[Capture], judge: Callable[[Pair], Result]
) -> Iterator[Result]:
    """Pair shots taken as M, R, M, R, so that a missed one does not shift those after it.

    Pairs are judged ahead in parallel, on the guess that none is missing. A bad pair whose second
    shot makes a good one with the next shows that one was, and the guessing starts again there.
    """

    def pair_at(index: int, length: int = 2) -> Pair:
        return Pair(shots[index].name, tuple(shots[index : index + length]))

    start = 0
    while start < len(shots):
        indices = range(start, len(shots), 2)
        start = len(shots)
        for index, result in zip(indices, threaded_map(judge, map(pair_at, indices)), strict=True):
            if result.fault and index + 2 < len(shots) and not judge(pair_at(index + 1)).fault:
                yield judge(pair_at(index, length=1))
                start = index + 1
                break
            yield result
