"""Which files could be the angles of one view, judged by their names alone."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from polrr.camera.settings import distinct_angles
from polrr.polarization.stokes import ANGLES, analysers
from polrr.utils.files import natural_key

# Where the angle stood in a name. No name can hold it.
GAP = "\0"
SEPARATORS = "-_ ."
# A hyphen is a minus sign for certain after a separator, and may be one after a letter.
UNSIGNED = re.compile(r"(?<![0-9])(?<![-_ /]-)(?<!^-)\+?[0-9]+")
SIGNED = re.compile(r"(?:-|(?<![a-z])(?:minus|neg|m))[0-9]+|(?<![0-9])-?[0-9]+\.[0-9]+", re.I)
# Words that only announce an angle, as in `pol045` or `I45` or `45deg`.
AROUND_GAP = re.compile(rf"[{SEPARATORS}]*{GAP}(?:[{SEPARATORS}]?(?:deg(?:rees?)?|°))?", re.I)
ANGLE_FOLDER = re.compile(r"(?:pol[a-z]*|angle|deg|theta|[ip])?", re.I)
# Pictures that software derives from the angles, and saves beside them.
DERIVED = re.compile(
    r"(?<![a-z])(?:rgb|[ad]o[lc]?p|s[0-2]|intensity|total|mean|unpol[a-z]*)(?![a-z0-9])", re.I
)
FULL_TURN = 360
# Angles so close together that the fit amplifies noise more than this are other numbers.
WORST_CONDITION = 15


class Series(NamedTuple):
    """Names that are the same but for one number."""

    template: str
    # In the order of their angles.
    angles: dict[str, float]

    @property
    def name(self) -> str:
        """Without the angle or the extension. It can end in a folder, or be empty."""
        *folders, file = _without_extension(self.template).split("/")
        kept = [
            _without_gap(each)
            for each in folders
            if GAP not in each or not ANGLE_FOLDER.fullmatch(_without_gap(each))
        ]
        return "/".join([*kept, _without_gap(file)])


def _without_gap(part: str) -> str:
    return AROUND_GAP.sub("", part).strip(SEPARATORS) if GAP in part else part


def _without_extension(name: str) -> str:
    return name.rpartition(".")[0] or name


def usual_angles(angles: Iterable[float]) -> int:
    """How many belong to the sets that nearly everyone shoots."""
    folded = {angle % 180 for angle in angles}
    return max(len(folded & set(ANGLES)), len(folded & {0, 60, 120}))


def could_be_angles(numbers: Iterable[float]) -> bool:
    """Two angles of a usual set count, so that the user can be told that one is missing."""
    numbers = tuple(numbers)
    if distinct_angles(numbers) < 3:
        return usual_angles(numbers) == 2 == len(numbers)
    singular = analysers(numbers).svd().S
    return bool(singular[0] < WORST_CONDITION * singular[-1])


def _readings(name: str) -> Iterator[tuple[str, float]]:
    """Each way of taking one of the name's numbers for the angle."""
    stem = _without_extension(name)
    extension = name[len(stem) :].lower()
    for pattern in (UNSIGNED, SIGNED):
        places: defaultdict[float, list[re.Match[str]]] = defaultdict(list)
        for match in pattern.finditer(stem):
            angle = float(re.sub("^[a-z]+", "-", match[0].lower()))
            if abs(angle) <= FULL_TURN:
                places[angle].append(match)
        for angle, matches in places.items():
            choices = [[match] for match in matches]
            # The angle can stand twice, as in `pol0/x_0.png`.
            choices += [
                [a, b] for a in matches for b in matches if "/" in stem[a.end() : b.start()]
            ]
            for chosen in choices:
                template = stem
                for match in reversed(chosen):
                    template = template[: match.start()] + GAP + template[match.end() :]
                yield template + extension, angle


def series_among(names: Iterable[str]) -> list[Series]:
    """The likeliest first. A name can be in several, since any of its numbers may be the angle."""
    found: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for name in names:
        for template, angle in _readings(name):
            found[template][name] = angle
    series = [_series(*each) for each in found.items() if len(each[1]) > 1]
    return sorted(filter(_is_plausible, series), key=_rank, reverse=True)


def counted_series_among(names: Iterable[str]) -> list[Series]:
    """Where a counter or a time changes along with the angle: `img1_0deg` to `img4_135deg`."""
    found: defaultdict[str, list[tuple[str, str, float]]] = defaultdict(list)
    for name in sorted(names, key=natural_key):
        for template, angle in _readings(name):
            folder, _, file = template.rpartition("/")
            if GAP not in folder and re.search("[0-9]", file):
                found[f"{folder}/{re.sub('[0-9]+', '0', file)}"].append((name, template, angle))
    runs: list[Series] = []
    for members in found.values():
        seen: set[float] = set()
        for name, template, angle in members:
            if not seen or angle in seen:
                runs.append(Series(template, {}))
                seen = set()
            runs[-1].angles[name] = angle
            seen.add(angle)
    series = [_series(*run) for run in runs if distinct_angles(run.angles.values()) >= 3]
    return sorted(filter(_is_plausible, series), key=_rank, reverse=True)


def lone_series_among(names: Iterable[str]) -> list[Series]:
    """Where each angle has a folder with one image, whatever that is called."""
    by_folder = defaultdict(list)
    for name in names:
        by_folder[name.rpartition("/")[0]].append(name)
    lone = {f"{folder}.image": inside[0] for folder, inside in by_folder.items() if not inside[1:]}
    return [
        Series(template, {lone[folder]: angle for folder, angle in angles.items()})
        for template, angles in series_among(lone)
    ]


def _series(template: str, angles: dict[str, float]) -> Series:
    return Series(template, dict(sorted(angles.items(), key=lambda each: each[1])))


def _is_plausible(series: Series) -> bool:
    """Numbers that mostly go up by one count frames, unless the name says that they are degrees."""
    numbers = list(series.angles.values())
    counts = sum(b - a <= 1 for a, b in pairwise(numbers)) > len(numbers) / 2
    in_degrees = re.search(f"{GAP}.?(deg|°)", series.template, re.I)
    return could_be_angles(numbers) and (not counts or bool(in_degrees))


def _rank(series: Series) -> tuple[int, bool, int, bool, int]:
    """Usual angles, and only those; then more angles, no minus signs, and the later number."""
    numbers = series.angles.values()
    usual = usual_angles(numbers) if usual_angles(numbers) >= 3 else 0
    after_gap = len(series.template.rpartition(GAP)[2])
    return usual, usual == len(numbers), len(numbers), min(numbers) >= 0, -after_gap


def is_derived(name: str) -> bool:
    """By its last word alone, where no stack's name vouches for it. `s1` could be a scene."""
    last = re.split(f"[{SEPARATORS}/]", _without_extension(name))[-1]
    return last.isalpha() and bool(DERIVED.fullmatch(last))


def derived_from(name: str) -> list[str]:
    """The names of the stacks of which this could be a by-product, such as `x` for `x_rgb.png`."""
    stem = _without_extension(name)
    templates = (stem[: each.start()] + GAP + stem[each.end() :] for each in DERIVED.finditer(stem))
    return [Series(template + PurePosixPath(name).suffix, {}).name for template in templates]
