"""Finding the captures in a folder: a mosaic, a page of a file, or one image for each angle."""

import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from polrr.camera.capture import Capture
from polrr.camera.formats import NOT_READ, SUFFIXES, UNREAD_SUFFIXES
from polrr.camera.grouping import Grouping
from polrr.camera.photographs import CAMERA_RAW_SUFFIXES
from polrr.camera.settings import Camera
from polrr.utils.errors import UserError
from polrr.utils.files import natural_key

# Where `predict` puts the pictures of each result.
PREVIEW_FOLDER, VIEW_FOLDER = "preview", "view"
CAPTURE_SUFFIXES = SUFFIXES | CAMERA_RAW_SUFFIXES
NUMBER = re.compile("[-+.0-9]+")
EARLIER_RESULT = "it is a result of an earlier command"


class Found(NamedTuple):
    captures: list[Capture]
    # Image files that are no part of any capture, and why.
    unused: dict[Path, str]


def find_captures(path: Path, camera: Camera, skip: Path | None = None) -> list[Capture]:
    return scan(path, camera, skip).captures


def scan(path: Path, camera: Camera, skip: Path | None = None) -> Found:
    """The captures in a file, or under a folder apart from `skip`, in natural order.

    Each has a name of its own: the path below the folder, without the extension or the angle.
    One file of a stack stands for the whole stack.
    """
    if path.is_file():
        root, files = _neighbours(path)
        captures = Grouping(root, files, camera, wanted=path).captures()
        return Found([replace(each, name=Path(each.name).name) for each in captures], {})
    if not path.is_dir():
        raise UserError(f"{path} does not exist. Check the path.")
    folders = image_files_by_folder(path, skip, CAPTURE_SUFFIXES | UNREAD_SUFFIXES)
    files = [file for each in folders.values() for file in each]
    unused = {file: NOT_READ for file in files if file.suffix.lower() in UNREAD_SUFFIXES}
    unused |= dict.fromkeys(_earlier_results(folders), EARLIER_RESULT)
    grouping = Grouping(path, [file for file in files if file not in unused], camera)
    captures = sorted(grouping.captures(), key=lambda capture: natural_key(capture.name))
    return Found(_with_unique_names(captures), unused | grouping.unused)


def describe_unused(unused: dict[Path, str]) -> list[str]:
    """One line for each reason."""
    lines = []
    for reason, count in Counter(unused.values()).items():
        first = min(file for file in unused if unused[file] == reason)
        more = f" and {count - 1} more like it" if count > 1 else ""
        lines.append(f"Skipped {first}{more}: {reason}.")
    return lines


def image_files_by_folder(
    root: Path, skip: Path | None = None, suffixes: set[str] = SUFFIXES
) -> dict[Path, list[Path]]:
    found = {}
    visited = {skip.resolve()} - {root.resolve()} if skip else set()
    for name, subfolders, files in os.walk(root, followlinks=True):
        folder = Path(name)
        if folder.resolve() in visited:
            subfolders.clear()
            continue
        visited.add(folder.resolve())
        subfolders[:] = sorted(x for x in subfolders if not x.startswith((".", "__MACOSX")))
        found[folder] = _image_files(folder, files, suffixes)
    return found


def _image_files(
    folder: Path, names: list[str], suffixes: set[str] = CAPTURE_SUFFIXES
) -> list[Path]:
    visible = (name for name in sorted(names) if not name.startswith("."))
    return [folder / name for name in visible if os.path.splitext(name)[1].lower() in suffixes]


def _neighbours(file: Path) -> tuple[Path, list[Path]]:
    """The files that could share a stack with this one, and the folder that holds them all."""
    root, folders = file.parent, [file.parent]
    if re.search("[0-9]", root.name) and os.access(root.parent, os.R_OK):
        # The angle may be in the folder's name.
        root, word = root.parent, NUMBER.sub("", root.name)
        folders = [each for each in root.iterdir() if NUMBER.sub("", each.name) == word]
    readable = (folder for folder in folders if folder.is_dir() and os.access(folder, os.R_OK))
    files = {file, *(each for f in readable for each in _image_files(f, os.listdir(f)))}
    return root, sorted(files)


def _earlier_results(folders: dict[Path, list[Path]]) -> set[Path]:
    """What `predict` and `diagnose` wrote, known by the files beside them."""
    files = {file for each in folders.values() for file in each}
    results, homes = set(), set()
    for file in files:
        if (name := file.name.removesuffix("_transmission.png")) != file.name:
            stem = file.with_name(f"{name}.png")
            for home in stem.parents:
                if home / PREVIEW_FOLDER / stem.relative_to(home) in files:
                    homes.add(home)
                    results |= {file, file.with_name(f"{name}_reflection.png")}
    pictures = {home / name for home in homes for name in (PREVIEW_FOLDER, VIEW_FOLDER)}
    results |= {file for file in files if not pictures.isdisjoint(file.parents)}
    reports = {folder for folder in folders if (folder / "findings.json").exists()}
    for folder, inside in folders.items():
        if folder / "overview.png" in files and reports.intersection(folder.parents):
            results |= {*inside, folder.parent / "subtraction.png"}
    return results & files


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
