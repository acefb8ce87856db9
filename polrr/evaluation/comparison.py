"""From eval folders to the rows of one table."""

import logging
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from natsort import natsorted
from numpy.typing import NDArray

from polrr.checkpoints.migrations import format_1_origin
from polrr.evaluation.metrics import standard_metrics
from polrr.utils.errors import UserError
from polrr.utils.files import read_json

log = logging.getLogger(__name__)

RESAMPLES = 5000
INPUT_LABEL = "Input"
NEEDED_KEYS = {"label", "source", "protocol", "test_set", "per_image", "data", "count"}
# The content of an eval's metrics.json.
Record = dict[str, Any]


@dataclass
class Row:
    """The evals of one method: of runs that differ only in their seed, on each test set."""

    label: str
    evals: dict[Path, Record]

    def on(self, test_set: str) -> Row:
        return Row(self.label, {k: x for k, x in self.evals.items() if x["test_set"] == test_set})

    def scores(self, layer: str, metric: str) -> NDArray[np.float64] | None:
        """`(seeds, images)` of a row on one test set, or None if it has no such scores."""
        if not self.evals or any(record[layer] is None for record in self.evals.values()):
            return None
        per_image = (record["per_image"].values() for record in self.evals.values())
        return np.array([[x[layer][metric] for x in images if x[layer]] for images in per_image])

    @property
    def transmission_psnr(self) -> NDArray[np.float64]:
        scores = self.scores("transmission", "psnr")
        assert scores is not None
        return scores

    @property
    def is_input(self) -> bool:
        return bool(self.first[1]["transmission"] == self.first[1]["input"])

    @property
    def first(self) -> tuple[Path, Record]:
        return next(iter(self.evals.items()))


def read_rows(folders: list[Path]) -> list[Row]:
    """Every eval in or under the folders, led by a row for M itself unless they hold one."""
    rows: list[Row] = []
    places = {}
    for folder in folders:
        files = natsorted(folder.rglob("metrics.json"), key=str)
        if not files:
            raise UserError(f"{folder} holds no metrics.json. Give folders that eval wrote.")
        for file in files:
            places[file.parent] = Path(folder.resolve().name, file.parent.relative_to(folder))
            _add(rows, file.parent, _read_record(file))
    counts = Counter(row.label for row in rows)
    for label in (label for label, count in counts.items() if count > 1):
        log.warning(
            f"The evals labelled {label} are not known to differ in their seed alone, so they have"
            f" {counts[label]} rows. Name them with rows=."
        )
    for row in rows:
        row.label += f" ({places[row.first[0]].as_posix()})" if counts[row.label] > 1 else ""
    has_input = any(row.is_input or row.label == INPUT_LABEL for row in rows)
    return rows if has_input else [_input_row(rows), *rows]


def find_row(rows: list[Row], key: str, which: str) -> Row:
    """By its label, or by a folder that holds evals of this row alone."""
    folder = Path(which).resolve()
    found = [row for row in rows if row.label == which] or [
        row
        for row in rows
        if row.label != INPUT_LABEL and any(x.resolve().is_relative_to(folder) for x in row.evals)
    ]
    if len(found) != 1:
        labels = "; ".join(row.label for row in rows)
        raise UserError(f"{key}={which}: expected one row's eval folder, or its label: {labels}.")
    return found[0]


def named_rows(rows: list[Row], names: Mapping[str, str]) -> list[Row]:
    return [replace(find_row(rows, f"rows.{k}", which), label=k) for k, which in names.items()]


def shared_test_sets(rows: list[Row]) -> dict[str, str]:
    """Each test set's digest by its name. They need one protocol, and a method that has all."""
    evals = [each for row in rows for each in row.evals.items()]
    first_folder, first = evals[0]
    firsts: dict[str, tuple[Path, Record]] = {}
    for folder, record in evals:
        if record["protocol"] != first["protocol"]:
            raise UserError(
                f"{folder} has protocol={record['protocol']} and {first_folder} has"
                f" protocol={first['protocol']}. Run eval again with one protocol."
            )
        firsts.setdefault(record["test_set"], (folder, record))
    names = {
        PurePath(*PurePath(x["data"]).parts[-2:]).as_posix(): k for k, (_, x) in firsts.items()
    }
    methods = [row for row in rows if not row.is_input] or rows
    has_all = any(all(row.on(test_set).evals for test_set in firsts) for row in methods)
    if len(names) < len(firsts) or not has_all:
        listed = " and ".join(f"{folder} ({record['data']})" for folder, record in firsts.values())
        raise UserError(
            f"{listed} were scored on different test sets. To stand side by side, the sets need"
            " different names, and one method that was scored on all of them."
        )
    return names


def _add(rows: list[Row], folder: Path, record: Record) -> None:
    namesakes = [row for row in rows if row.label == record["label"]]
    earlier = (other for row in namesakes for other in row.evals.values())
    if any(record["per_image"] == other["per_image"] for other in earlier):
        return  # The same result twice is not a second seed.
    for row in namesakes:
        if all(_share_a_row(record, other) for other in row.evals.values()):
            row.evals[folder] = record
            return
    rows.append(Row(record["label"], {folder: record}))


def _share_a_row(one: Record, other: Record) -> bool:
    """They are of one method, with different seeds or on different test sets."""

    def method(record: Record) -> list[object]:
        return [record["origin"]["recipe"], Path(record["source"]).name, record.get("precision")]

    seeds = one["origin"]["seed"], other["origin"]["seed"]
    if one["test_set"] != other["test_set"]:
        # A folder of predictions belongs to one test set, so there the label has to decide.
        return seeds == (None, None) or method(one) == method(other)
    read_alike = all(one.get(key) == other.get(key) for key in ("dataset", "camera"))
    return (
        None not in seeds and seeds[0] != seeds[1] and read_alike and method(one) == method(other)
    )


def _input_row(rows: list[Row]) -> Row:
    """Every eval holds the scores of M."""

    def as_method(scores: Record) -> Record:
        return scores | {"transmission": scores["input"], "reflection": None}

    by_set = {x["test_set"]: (folder, x) for row in rows for folder, x in row.evals.items()}
    evals = {}
    for folder, record in by_set.values():
        per_image = {name: as_method(scores) for name, scores in record["per_image"].items()}
        evals[folder] = as_method(record) | {"per_image": per_image, "cost": None}
    return Row(INPUT_LABEL, evals)


def _read_record(file: Path) -> Record:
    record = read_json(file)
    if not isinstance(record, dict) or not record.keys() >= NEEDED_KEYS:
        raise UserError(f"{file} was not written by eval. Leave its folder out.")
    if "origin" not in record:  # Written by polrr 0.1, which had one table of metrics.
        record["origin"] = asdict(format_1_origin(Path(record["source"]), None))
        record["metrics"] = {name: each.record() for name, each in standard_metrics().items()}
    return record


def paired_difference(row: Row, reference: Row, seed: int = 0) -> tuple[float, float, float]:
    """The mean gain in T's PSNR on one test set, and its 95% bootstrap interval.

    Both rows get the same resample of the images, and each its own resample of its seeds.
    """
    rng = np.random.default_rng(seed)
    ours, theirs = row.transmission_psnr, reference.transmission_psnr

    def seed_mean(scores: NDArray[np.float64]) -> NDArray[np.float64]:
        return scores[rng.integers(len(scores), size=len(scores))].mean(0)

    means = [
        rng.choice(seed_mean(ours) - seed_mean(theirs), ours.shape[1]).mean()
        for _ in range(RESAMPLES)
    ]
    low, high = np.percentile(means, [2.5, 97.5])
    return float(ours.mean() - theirs.mean()), float(low), float(high)
