"""Which files and pages are the angles of one view. Names decide, but mosaics are never merged."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import mode

from polrr.camera import names
from polrr.camera.capture import Capture
from polrr.camera.formats import read_headers
from polrr.camera.header import Header
from polrr.camera.images import read_image
from polrr.camera.patterns import Pattern, pattern_of
from polrr.camera.photographs import CAMERA_RAW
from polrr.camera.settings import Camera
from polrr.polarization.stokes import ANGLES
from polrr.utils.errors import UserError
from polrr.utils.files import natural_key

# After this many stacks of one form and set of angles, the rest are taken on trust, so that a
# dataset is not decoded just to be listed. Reading still refuses a stack that shows a mosaic.
TRUSTED_AFTER = 8
# A series that begins with this many mosaics is a series of mosaics.
LEADING_MOSAICS = 2


class Grouping:
    """With `wanted`, only the captures that this file is part of."""

    def __init__(
        self, root: Path, files: list[Path], camera: Camera, wanted: Path | None = None
    ) -> None:
        self.root, self.camera = root, camera
        self.free = {file.relative_to(root).as_posix(): file for file in files}
        self.wanted = wanted and wanted.relative_to(root).as_posix()
        self.unused: dict[Path, str] = {}
        self.agreeing: Counter[object] = Counter()
        self.headers = cache(self._headers)
        self.pattern = cache(self._pattern)

    def captures(self) -> list[Capture]:
        captures = list(self._stacks_in_order() if self.camera.angles else self._stacks_by_name())
        stacks = {capture.name for capture in captures}
        for name, file in self.free.items():
            if self.wanted not in (None, name):
                continue
            beside = stacks.intersection(map(self._named, names.derived_from(name)))
            if (beside or self._is_set_aside(name)) and self.pattern(file) != Pattern.MOSAIC:
                self.unused[file] = "it is a picture derived from the angle images beside it"
            else:
                captures += self._pages(Path(name).with_suffix("").as_posix(), file)
        return captures

    def _is_set_aside(self, name: str) -> bool:
        return bool(self.camera.angles and not self.wanted and names.is_derived(name))

    def _headers(self, file: Path) -> Sequence[Header]:
        try:
            return read_headers(file, self.camera)
        except UserError:
            # Reading it will fail in the same way, where that can be reported beside other faults.
            return [Header()]

    def _pattern(self, file: Path, page: int = 0) -> Pattern:
        header = self.headers(file)[page]
        if header.tag:
            return Pattern.MOSAIC if header.tag.layout else Pattern.NONE
        if header.channels == 3 and (header.lossy or header.format == CAMERA_RAW):
            return Pattern.NONE
        try:
            return pattern_of(read_image(file, self.camera, page), self.camera)
        except UserError:
            return Pattern.UNSURE

    def _stacks_by_name(self) -> Iterator[Capture]:
        # A folder's image is alone only if it was so before any were taken.
        lone = names.lone_series_among(self.free)
        for propose in (names.series_among, names.counted_series_among, lambda _: lone):
            for series in propose(list(self.free)):
                angles = {name: angle for name, angle in series.angles.items() if name in self.free}
                if not angles or (self.wanted and self.wanted not in angles):
                    continue
                angles = self._confirmed(angles, propose is not names.counted_series_among)
                if angles and (not self.wanted or self.wanted in angles):
                    yield from self._stack(series.name, list(angles), tuple(angles.values()))

    def _confirmed(self, angles: dict[str, float], well_named: bool) -> dict[str, float]:
        """Those of a series that are angle images of one view."""
        numbers = tuple(angles.values())
        if not names.could_be_angles(numbers):
            return {}
        files = {name: self.free[name] for name in angles}
        if well_named and names.usual_angles(numbers) == len(numbers) >= 3:
            # Such names leave only one question. A damaged or odd file is then reported as such.
            kind = self.headers(next(iter(files.values())))[0], numbers
            if self.agreeing[kind] < TRUSTED_AFTER:
                if _are_mosaics(map(self.pattern, files.values())):
                    self.agreeing[kind] = -len(self.free)
                    return {}
                self.agreeing[kind] += 1
            return angles

        usual_first = sorted(angles, key=lambda name: angles[name] % 15 + angles[name] % 45)
        if all(self.pattern(files[x]) == Pattern.MOSAIC for x in usual_first[:LEADING_MOSAICS]):
            return {}
        pictures = [name for name in usual_first if self.pattern(files[name]) != Pattern.MOSAIC]
        form = mode(self.headers(files[name])[0] for name in pictures)
        kept = {x: angles[x] for x in angles if x in pictures and self.headers(files[x])[0] == form}
        is_sure = len(kept) > 2 or any(self.pattern(files[x]) == Pattern.NONE for x in kept)
        return kept if is_sure and names.could_be_angles(kept.values()) else {}

    def _stacks_in_order(self) -> Iterator[Capture]:
        """`camera.angles` gives the angles of each folder's images, over and over."""
        angles = self.camera.angles or ()
        folders = defaultdict(list)
        for name in sorted(self.free, key=natural_key):
            first, *others = self.headers(self.free[name])
            has_all_angles = others or first.tag or self._has_four_angles(self.free[name], first)
            if not has_all_angles and not names.is_derived(name):
                # A camera may save each shot both as a JPEG and raw.
                folders[name.rpartition("/")[0], first.format == CAMERA_RAW].append(name)
        # Folders of one image each are the angles of a view.
        runs: defaultdict[object, list[str]] = defaultdict(list)
        for (folder, is_raw), members in folders.items():
            is_lone = len(members) == 1
            runs[folder.rpartition("/")[0] if is_lone else folder, is_raw, is_lone] += members
        for members in runs.values():
            # One image too many or too few would shift all after it, so they fail as a whole.
            size = len(members) if len(members) % len(angles) else len(angles)
            for start in range(0, len(members), size):
                view = members[start : start + size]
                if self.wanted in (None, *view):
                    stems = [Path(name).with_suffix("").as_posix() for name in view]
                    shared = os.path.commonprefix(stems)  # noqa: RUF071 (letters, not folders)
                    name = stems[0] if shared[-1:].isdigit() else shared.rstrip(names.SEPARATORS)
                    yield from self._stack(name, view, angles)
        # polrr's own files name their angles.
        yield from self._stacks_by_name()

    def _has_four_angles(self, file: Path, header: Header) -> bool:
        try:
            return (
                header.channels == 4
                and Capture("", (file,)).load(self.camera).settings.form == "stack"
            )
        except UserError:
            return False

    def _named(self, name: str) -> str:
        """A stack of `0.png`, `45.png` and so on is called after its folder."""
        folder, _, last = name.rpartition("/")
        return name if last else name + (self.root / folder).resolve().name

    def _stack(self, name: str, members: list[str], angles: tuple[float, ...]) -> list[Capture]:
        files = tuple(self.free.pop(member) for member in members)
        count = min(len(self.headers(file)) for file in files)
        return _by_page(Capture(self._named(name), files, angles=angles), count)

    def _pages(self, name: str, file: Path) -> list[Capture]:
        """Pages are the frames of a series, or the angles of one view if they show no mosaic."""
        count = len(self.headers(file))
        angles = self.camera.angles or (ANGLES[:count] if count >= 3 else ())
        if count == 1 or self.camera.pages == "frames":
            return _by_page(Capture(name, (file,)), count)
        if self.camera.angles or self.camera.pages == "angles":
            angles = angles or ANGLES
        elif count != len(angles) or not self._pages_are_angles(file, count):
            return _by_page(Capture(name, (file,)), count)
        views = [tuple(range(count)[at : at + len(angles)]) for at in range(0, count, len(angles))]
        return [
            Capture(name + (f"_page{pages[0] + 1}" if views[1:] else ""), (file,), pages, angles)
            for pages in views
        ]

    def _pages_are_angles(self, file: Path, count: int) -> bool:
        headers = self.headers(file)
        if (
            self.camera.quad_view
            or len(set(headers)) > 1
            or self._has_four_angles(file, headers[0])
        ):
            return False
        return not _are_mosaics(self.pattern(file, page) for page in range(count))


def _are_mosaics(patterns: Iterable[Pattern]) -> bool:
    """The first image that can tell decides."""
    return next((each for each in patterns if each != Pattern.UNSURE), None) == Pattern.MOSAIC


def _by_page(capture: Capture, count: int) -> list[Capture]:
    if count == 1:
        return [capture]
    return [
        Capture(f"{capture.name}_page{page + 1}", capture.files, (page,), capture.angles)
        for page in range(count)
    ]
