"""The PolarRR layout: `ROOT/SPLIT/{Mixed,Reflection,Transmission}/NAME`, any two of the three."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from polrr.camera import Camera
from polrr.camera.capture import Capture
from polrr.camera.discovery import find_captures
from polrr.camera.header import Tag
from polrr.camera.images import quantize, write_png
from polrr.polarization.frames import Frames
from polrr.polarization.mosaic import join_mosaic
from polrr.polarization.stokes import ANGLES
from polrr.utils.errors import UserError

FOLDERS = ("Mixed", "Reflection", "Transmission")
SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class TripleFiles:
    """The captures of one triple, by folder."""

    name: str
    captures: dict[str, Capture]
    paired_by_order: bool = False


def find_scenes(root: Path, split: str, camera: Camera) -> list[TripleFiles]:
    directory = root / split
    if any(directory.glob("input/*/*_rgb.png")) or any(directory.glob("*/input/*/*_rgb.png")):
        raise UserError(f"{root} is laid out as PolaRGB is. Add dataset=polargb.")
    if not directory.is_dir():
        raise UserError(
            f"{directory} does not exist. data.root must hold {split}/ with at least two of Mixed/,"
            " Reflection/ and Transmission/; `prepare` and `simulate` write such folders."
        )
    present = {each.name.casefold(): each for each in directory.iterdir() if each.is_dir()}
    folders = {name: present[name.casefold()] for name in FOLDERS if name.casefold() in present}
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

    whole = set.intersection(*map(set, partners.values()))
    scenes = [
        TripleFiles(name, {folder: named[name] for folder, named in partners.items()}, by_order)
        for name in partners[first_folder]
        if name in whole
    ]
    return scenes, [x[name] for x in partners.values() for name in x if name not in whole]


def write_triple(directory: Path, name: str, mixed: Frames, reflection: Frames) -> None:
    """M, R and T = M - R of one view, as linear 16-bit PNGs that state their own geometry."""
    tag = Tag(mixed.layout, mixed.bayer)
    shots = mixed.samples[0], reflection.samples[0]
    for folder, planes in zip(FOLDERS, (*shots, shots[0] - shots[1]), strict=True):
        if tag.layout:
            images = {name: join_mosaic(planes, tag.layout)}
        else:
            images = {f"{name}_{angle:03}": planes[:, i] for i, angle in enumerate(ANGLES)}
        for stem, image in images.items():
            write_png(directory / folder / f"{stem}.png", quantize(image), tag)
