"""Finding the captures in a folder: a mosaic file, a page of a TIFF, or one file per angle."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from polrr.camera.checks import shows_mosaic
from polrr.camera.images import SUFFIXES, TIFF_SUFFIXES, read_header, read_image
from polrr.camera.settings import Camera
from polrr.errors import UserError
from polrr.files import natural_key
from polrr.polarization.stokes import ANGLES

ANGLE_SETS = (set(ANGLES), {0, 60, 120})


@dataclass(frozen=True)
class Capture:
    """One view. `angles` is empty for a mosaic, and otherwise gives each part's polarizer."""

    name: str
    files: tuple[Path, ...]
    pages: tuple[int, ...] = (0,)
    angles: tuple[int, ...] = ()

    @property
    def parts(self) -> list[tuple[Path, int]]:
        return [(file, page) for file in self.files for page in self.pages]

    def __str__(self) -> str:
        return str(self.files[0])


def find_captures(path: Path, camera: Camera, skip: Path | None = None) -> list[Capture]:
    """Those in a file, or under a folder apart from `skip`, in natural order and uniquely named.

    A name is the path below the folder without its extension. One file of a stack stands for
    the whole stack.
    """
    if path.is_file():
        siblings = {path, *_image_files(path.parent, os.listdir(path.parent))}
        [group] = [each for each in _group_angles(sorted(siblings)) if path in each.files]
        return _split_pages(group, camera)
    if not path.is_dir():
        raise UserError(f"{path} does not exist. Check the path.")
    captures = []
    for folder, files in image_files_by_folder(path, skip).items():
        for group in _group_angles(files):
            named = replace(group, name=(folder.relative_to(path) / group.name).as_posix())
            captures += _split_pages(named, camera)
    return _with_unique_names(sorted(captures, key=lambda capture: natural_key(capture.name)))


def image_files_by_folder(root: Path, skip: Path | None = None) -> dict[Path, list[Path]]:
    found = {}
    visited = {skip.resolve()} - {root.resolve()} if skip else set()
    for name, subfolders, files in os.walk(root, followlinks=True):
        folder = Path(name)
        if folder.resolve() in visited:
            subfolders.clear()
            continue
        visited.add(folder.resolve())
        subfolders[:] = sorted(
            each for each in subfolders if not each.startswith((".", "__MACOSX"))
        )
        found[folder] = _image_files(folder, files)
    return found


def _image_files(folder: Path, names: list[str]) -> list[Path]:
    visible = (name for name in sorted(names) if not name.startswith("."))
    return [folder / name for name in visible if os.path.splitext(name)[1].lower() in SUFFIXES]


def _group_angles(files: list[Path]) -> list[Capture]:
    """Files whose names differ in one number form a stack if every such number is an angle.

    In a numbered series, 045 and 090 have neighbours that are not angles, and so stay mosaics.
    """
    series: defaultdict[tuple[str, str, str], list[tuple[int, Path]]] = defaultdict(list)
    for file in files:
        stem = file.stem
        for number in re.finditer(r"[0-9]+", stem):
            around = stem[: number.start()], stem[number.end() :], file.suffix.lower()
            series[around].append((int(number[0]), file))

    captures = []
    stacked: set[Path] = set()
    # If two of a name's numbers could be the angle, the fuller series wins, and then the later.
    ranked = sorted(series.items(), key=lambda each: (-len(each[1]), len(each[0][1])))
    for (before, after, _), members in ranked:
        angles, paths = zip(*sorted(members), strict=True)
        distinct = len(set(angles)) == len(angles) > 1 and stacked.isdisjoint(paths)
        if distinct and any(set(angles) <= known for known in ANGLE_SETS):
            name = re.sub(r"[-_ .]+$", "", before) + re.sub(r"^(deg|°)", "", after)
            name = name.strip("-_ .") or paths[0].resolve().parent.name
            captures.append(Capture(name, paths, angles=angles))
            stacked.update(paths)
    return captures + [Capture(file.stem, (file,)) for file in files if file not in stacked]


def _split_pages(capture: Capture, camera: Camera) -> list[Capture]:
    """A TIFF's pages are frames of a series, or the angles of one view if they hold no mosaic."""
    file = capture.files[0]
    if capture.angles or file.suffix.lower() not in TIFF_SUFFIXES:
        return [capture]
    try:
        count = read_header(file, camera).pages
        if count == 1:
            return [capture]
        could_be_angles = count in (3, 4) and camera.pages != "frames"
        if could_be_angles and (
            camera.pages == "angles" or not shows_mosaic(read_image(file, camera))
        ):
            return [replace(capture, pages=tuple(range(count)), angles=ANGLES[:count])]
    except UserError:
        # Reading it will fail in the same way, where the failure can be reported beside others.
        return [capture]
    return [
        replace(capture, name=f"{capture.name}_page{page + 1}", pages=(page,))
        for page in range(count)
    ]


def _with_unique_names(captures: list[Capture]) -> list[Capture]:
    """`a.png` and `a.tif` become `a_png` and `a_tif`. Case is ignored, as many disks ignore it."""
    uses = Counter(capture.name.casefold() for capture in captures)
    unique = []
    for capture in captures:
        name = capture.name
        if uses[name.casefold()] > 1:
            while uses[name.casefold()]:
                name += "_" + capture.files[0].suffix[1:].lower()
            uses[name.casefold()] = 1
        unique.append(replace(capture, name=name))
    return unique
