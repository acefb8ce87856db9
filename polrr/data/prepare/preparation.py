"""The paper's M-R pipeline: from pairs of shots to a checked dataset."""

import itertools
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from polrr.camera.pairs import Fault
from polrr.data.prepare.judging import Judge, Outcome
from polrr.data.prepare.record import Record, final_name
from polrr.data.prepare.shot_pairs import Shots
from polrr.data.prepare.splits import Splits
from polrr.data.triples import SPLITS, write_triple
from polrr.utils.parallel import threaded_map

log = logging.getLogger(__name__)


def prepare(record: Record, shots: Shots, judge: Judge, splits: Splits) -> dict[str, Outcome]:
    """Add to a dataset. Returns each pair's outcome, under its name in the report.

    A scene's files are only ever replaced by those of the same scene.
    """

    def stage(outcome: Outcome) -> Outcome:
        if outcome.shots:
            write_triple(record.incoming(outcome.scene), "scene", *outcome.shots)
        return replace(outcome, shots=None)

    record.save()
    staged: list[Outcome] = []
    try:
        stream = threaded_map(stage, _without_copies(shots.judged(judge)))
        for outcome in tqdm(stream, "Preparing", len(shots.likely_pairs()), disable=None):
            staged.append(outcome)
    finally:
        outcomes = _named(record, staged)
        _commit(record, outcomes, splits)
        dropped = [
            [name, "dropped", "", *each.fault, str(each.pair)]
            for name, each in outcomes.items()
            if each.fault
        ]
        unused = [[str(x), "skipped", "", "", why, str(x)] for x, why in shots.unused.items()]
        record.write_report(dropped + unused)
    return outcomes


def _without_copies(outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
    """So that no two threads write the same files."""
    seen = set()
    for each in outcomes:
        yield replace(each, shots=None) if each.scene.version in seen else each
        if each.shots:
            seen.add(each.scene.version)


def _named(record: Record, staged: list[Outcome]) -> dict[str, Outcome]:
    """A known scene has its name. A new one takes its own, unless a scene or file has that."""
    # Format 1 remembered dropped pairs by name alone, which reserves nothing.
    taken = {name.casefold() for name, x in record.scenes.items() if x.files or x.mixed}
    files = (file for split in SPLITS for file in (record.folder / split).rglob("*.png"))
    taken |= {
        "/".join(x.relative_to(record.folder).with_suffix("").parts[2:]).casefold() for x in files
    }

    def free_name(outcome: Outcome) -> str:
        numbered = (f"{outcome.distinct_name}-{count}" for count in itertools.count(2))
        endings = {file.stem.removeprefix("scene") for file in _staged_files(record, outcome)}
        for name in itertools.chain([outcome.pair.name, outcome.distinct_name], numbered):
            # Case is ignored, as many disks ignore it.
            wanted = {(name + ending).casefold() for ending in {"", *endings}}
            if taken.isdisjoint(wanted):
                taken.update(wanted)
                return name
        raise AssertionError

    first_with: dict[str | None, str] = {}
    names: dict[int, str] = {}
    # Pairs that the dataset already holds as they are come first, so that they stay.
    for index, each in sorted(
        enumerate(staged), key=lambda x: (bool(x[1].fault), not x[1].scene.files)
    ):
        if first := first_with.get(each.scene.mixed):
            each.fault = each.fault or Fault(
                "duplicate", f"its M is the same shot as that of {first}"
            )
            each.withdraws = False
        known = each.known_as if each.withdraws or not each.fault else None
        names[index] = known or free_name(each)
        if known or not each.fault:
            first_with[each.scene.mixed] = names[index]
    return {names[index]: each for index, each in enumerate(staged)}


def _commit(record: Record, outcomes: dict[str, Outcome], splits: Splits) -> None:
    before = dict(record.scenes)
    splits.place({name: each.scene for name, each in outcomes.items() if not each.fault}, before)
    rewritten = 0
    for name, each in outcomes.items():
        if each.withdraws:
            record.scenes[name] = replace(before[name], files=[], overruled=None)
        elif not each.fault:
            scene = record.scenes[name] = each.scene
            rewritten += bool(each.known_as and not scene.files and record.stands(before[name]))
            staged = _staged_files(record, each)
            scene.files = scene.files or [final_name(x, name, scene.split) for x in staged]
        if name == each.known_as:
            for stale in set(before[name].files) - set(record.scenes[name].files):
                (record.folder / stale).unlink(missing_ok=True)
    record.save()
    if rewritten:
        log.info(f"Wrote {rewritten} scenes again, since their R, region or settings changed.")


def _staged_files(record: Record, outcome: Outcome) -> list[Path]:
    return sorted(record.incoming(outcome.scene).glob("*/*.png"))
