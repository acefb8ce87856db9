"""The PolarRR layout: `ROOT/SPLIT/{Mixed,Reflection,Transmission}/NAME`, any two of the three."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from polrr.camera import Camera
from polrr.camera.captures import Capture, find_captures
from polrr.camera.pairs import check_pair
from polrr.camera.reader import Reader
from polrr.polarization.frames import Frames
from polrr.utils.errors import UserError

FOLDERS = ("Mixed", "Reflection", "Transmission")
SPLITS = ("train", "val", "test")


class Triple(NamedTuple):
    """The angle planes of M, R and T, each `(C, 4, H, W)`."""

    mixed: Tensor
    reflection: Tensor
    transmission: Tensor


@dataclass(frozen=True)
class TripleFiles:
    """The captures of one triple, by folder."""

    name: str
    captures: dict[str, Capture]
    paired_by_order: bool = False

    def read_frames(self, reader: Reader) -> tuple[dict[str, Frames], str]:
        """The shots by folder, and how the first was read."""
        shots = reader.read_scene(list(self.captures.values()))
        frames = {folder: shot.frames() for folder, shot in zip(self.captures, shots, strict=True)}
        if self.paired_by_order:
            self._require_one_scene(_developed(frames))
        return frames, shots[0].read_as

    def _require_one_scene(self, triple: Triple) -> None:
        if "Mixed" not in self.captures:
            return  # R and T share nothing by which to judge, and any two sum to a mixture.
        for folder, layer in zip(FOLDERS[1:], triple[1:], strict=True):
            fault = check_pair(triple.mixed, layer).fault if folder in self.captures else None
            if fault and fault.kind == "unrelated":
                raise UserError(
                    f"{self.captures['Mixed']} and {self.captures[folder]} were paired by their"
                    " order, but show different scenes. Give the files of each scene the same name."
                )


def _developed(frames: dict[str, Frames]) -> Triple:
    planes = {folder: each.planes()[0] for folder, each in frames.items()}
    return complete_triple(*(planes.get(folder) for folder in FOLDERS))


def complete_triple(
    mixed: Tensor | None, reflection: Tensor | None, transmission: Tensor | None = None
) -> Triple:
    """Derive the missing one of M = R + T. Negatives, which noise causes, become 0."""
    if mixed is None:
        assert reflection is not None and transmission is not None
        mixed = (reflection + transmission).clamp_max_(1)
    if reflection is None:
        assert transmission is not None
        reflection = (mixed - transmission).clamp_min_(0)
    if transmission is None:
        transmission = (mixed - reflection).clamp_min_(0)
    return Triple(mixed, reflection, transmission)


def layer_folders(directory: Path) -> dict[str, Path]:
    """Those of `FOLDERS` that exist, in any letter case."""
    present = {each.name.casefold(): each for each in directory.iterdir() if each.is_dir()}
    return {name: present[name.casefold()] for name in FOLDERS if name.casefold() in present}


def find_scenes(root: Path, split: str, camera: Camera) -> list[TripleFiles]:
    directory = root / split
    if any(directory.glob("input/*/*_rgb.png")) or any(directory.glob("*/input/*/*_rgb.png")):
        raise UserError(f"{root} is laid out as PolaRGB is. Add dataset=polargb.")
    if not directory.is_dir():
        raise UserError(
            f"{directory} does not exist. data.root must hold {split}/ with at least two of Mixed/,"
            " Reflection/ and Transmission/; `prepare` and `simulate` write such folders."
        )
    folders = layer_folders(directory)
    if len(folders) < 2:
        raise UserError(f"{directory} needs at least two of Mixed/, Reflection/ and Transmission/.")
    scenes, unpaired = pair_captures(
        {name: find_captures(folder, camera) for name, folder in folders.items()}
    )
    if unpaired:
        listed = ", ".join(map(str, unpaired[:5])) + (", ..." if len(unpaired) > 5 else "")
        raise UserError(
            f"{len(unpaired)} files lack a partner of the same name in {' or '.join(folders)}:"
            f" {listed}. Add the missing files, or remove these."
        )
    if not scenes:
        raise UserError(f"{directory} holds no images. Put captures in {' and '.join(folders)}.")
    return scenes


def pair_captures(layers: dict[str, list[Capture]]) -> tuple[list[TripleFiles], list[Capture]]:
    """Scenes, and captures left over. Order decides only if no names match and the counts do."""
    (first_folder, leaders), *others = layers.items()
    partners = {first_folder: {capture.name: capture for capture in leaders}}
    by_order = False
    for folder, captures in others:
        names: Iterable[str] = (capture.name for capture in captures)
        matches_a_name = any(capture.name in partners[first_folder] for capture in captures)
        if not matches_a_name and len(captures) == len(leaders):
            names, by_order = partners[first_folder], True
        partners[folder] = dict(zip(names, captures, strict=True))

    complete = {
        name: TripleFiles(
            name, {folder: named[name] for folder, named in partners.items()}, by_order
        )
        for name in partners[first_folder]
        if all(name in named for named in partners.values())
    }
    unpaired = [
        capture
        for named in partners.values()
        for name, capture in named.items()
        if name not in complete
    ]
    return list(complete.values()), unpaired
