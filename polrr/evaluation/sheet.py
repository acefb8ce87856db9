"""Methods side by side, each above an enlarged inset, like the paper's Fig. 8."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from polrr.camera import Camera
from polrr.camera.images import read_image
from polrr.evaluation.comparison import Row
from polrr.evaluation.pictures import PANEL_TITLES, Picture, captioned, sheet, with_inset
from polrr.evaluation.report import inset_path, picture_path
from polrr.utils.errors import require

TITLES = PANEL_TITLES[:3]


def picture_sheet(
    rows: list[Row], test_sets: Iterable[str], count: int, names: Sequence[str] = ()
) -> Picture:
    """M, each row's T and the true T, for the images named or else `count` of each test set."""
    rows = [row for row in rows if not row.is_input] or rows
    by_set = [[on_set for row in rows if (on_set := row.on(x)).evals] for x in test_sets]
    if not names:
        return sheet([_line(each, index) for each in by_set for index in _spread(each, count)])
    lines = []
    known = [list(each[0].first[1]["per_image"]) for each in by_set]
    for name in names:
        found = [_line(x, k.index(name)) for x, k in zip(by_set, known, strict=True) if name in k]
        require(bool(found), "images", name, f"names in per_image.csv, such as {known[0][0]}")
        lines += found
    return sheet(lines)


def _spread(rows: list[Row], count: int) -> list[int]:
    """Images spread evenly from the easiest to the hardest."""
    difficulty = np.argsort(-np.mean([row.transmission_psnr.mean(0) for row in rows], axis=0))
    count = min(count, len(difficulty))
    return difficulty[((np.arange(count) + 0.5) * len(difficulty) / count).astype(int)].tolist()


def _line(rows: list[Row], index: int) -> list[Picture]:
    tiles = [_tiles(row, index) for row in rows]
    results = [
        captioned(each["T"], f"{row.label}: {row.transmission_psnr[0, index]:.1f} dB")
        for row, each in zip(rows, tiles, strict=True)
    ]
    mixed, truth = (captioned(tiles[0][title], title) for title in ("Input M", "True T"))
    return [mixed, *results, truth]


def _tiles(row: Row, index: int) -> dict[str, Picture]:
    folder, metrics = row.first
    name = list(metrics["per_image"])[index]
    tiles = _read_strip(picture_path(folder, name), len(PANEL_TITLES))
    if corners := metrics.get("inset_corners"):  # The evals of polrr 0.1 have no insets.
        details = _read_strip(inset_path(folder, name), len(TITLES))
        tiles = [with_inset(*pair, corners[name]) for pair in zip(tiles, details, strict=False)]
    return dict(zip(TITLES, tiles, strict=False))


def _read_strip(path: Path, count: int) -> list[Picture]:
    image = np.atleast_3d(read_image(path, Camera()))
    return np.split(np.broadcast_to(image.transpose(2, 0, 1), (3, *image.shape[:2])), count, axis=2)
