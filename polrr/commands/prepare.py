"""`prepare`: turn pairs of shots into a checked dataset."""

import logging
import shlex
from collections import Counter
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import hydra

from polrr.camera import Camera
from polrr.camera.discovery import describe_unused
from polrr.camera.reader import Announcer, Reader
from polrr.commands.job import job, was_typed
from polrr.data.prepare.judging import Judge, Outcome
from polrr.data.prepare.migration import open_record
from polrr.data.prepare.preparation import prepare
from polrr.data.prepare.record import REPORT, Record, read_record
from polrr.data.prepare.regions import Region, read_regions
from polrr.data.prepare.shot_pairs import Shots
from polrr.data.prepare.splits import Splits
from polrr.data.triples import SPLITS
from polrr.utils.errors import UserError
from polrr.utils.files import as_json, locked, output_folder
from polrr.utils.parallel import threads_per_operation

log = logging.getLogger(__name__)

SPLIT_KEYS = ("val", "test", "seed")


@dataclass
class Config(Splits):
    input: str
    output: str | None
    regions: str | None
    keep: list[str]
    camera: Camera


@hydra.main(config_name="prepare")
@job(Config)
def main(config: Config) -> None:
    regions = read_regions(Path(config.regions)) if config.regions else {}
    source, output = Path(config.input), output_folder(config.output, "prepare")
    if any(
        a.resolve().is_relative_to(b.resolve()) for a, b in [(source, output), (output, source)]
    ):
        raise UserError(f"output={output} overlaps input={source}. Choose another folder.")
    config = _as_before(config, output)
    shots = Shots(source, config.camera)
    if not shots.likely_pairs():
        empty = f"{source} holds no pairs of captures. Check input=."
        raise UserError("\n".join([empty, *describe_unused(shots.unused)]))

    with locked(output), threads_per_operation():
        record = open_record(output)
        record.settings = {key: getattr(config, key) for key in SPLIT_KEYS}
        record.settings["camera"] = as_json(asdict(config.camera))
        keep = config.keep if config.keep or was_typed("keep") else None
        reader = Reader((each for pair in shots.likely_pairs() for each in pair), config.camera)
        outcomes = prepare(record, shots, Judge(record, reader, regions, keep), config)
    _summarize(record, outcomes, shots, config)
    _require_known(record, outcomes, regions, config.keep)
    if all(outcome.fault for outcome in outcomes.values()):
        raise UserError(
            "No pair was kept. `diagnose` shows what is wrong with one, and keep=[NAME] overrules."
        )
    log.info(f"Train with data.root={shlex.quote(str(output))}")


def _as_before(config: Config, output: Path) -> Config:
    """The dataset's own settings, but for those that are typed now."""
    stored, defaults = read_record(output), as_json(asdict(Camera()))
    settings = stored.get("settings", {})
    earlier = {key: settings.get(key, getattr(config, key)) for key in SPLIT_KEYS}
    camera = {k: x for k, x in settings.get("camera", {}).items() if not was_typed(f"camera.{k}")}
    if kept := [f"camera.{key}={x}" for key, x in camera.items() if x != defaults.get(key)]:
        log.info(f"{output} remembers {' '.join(kept)}. camera=imx250mzr starts afresh.")
    splits = {key: x for key, x in earlier.items() if not was_typed(key)}
    config = replace(config, camera=replace(config.camera, **camera), **splits)
    changed = [key for key in SPLIT_KEYS if getattr(config, key) != earlier[key]]
    if changed and (count := sum(bool(x["files"]) for x in stored["scenes"].values())):
        log.warning(
            f"{' '.join(f'{key}={getattr(config, key)}' for key in changed)} will apply to new"
            f" scenes only: the {count} in {output} keep their splits, so that none that"
            " was trained on is ever tested. To split them all anew, prepare into a new output=."
        )
    return config


def _summarize(record: Record, named: dict[str, Outcome], shots: Shots, splits: Splits) -> None:
    outcomes, output = named.items(), record.folder
    announce = Announcer()
    for _, each in outcomes:
        announce(each.pair.captures[0], each.read_as)
    for line in describe_unused(shots.unused):
        log.info(line)
    for name, each in outcomes:
        if each.fault:
            files = " + ".join(capture.files[0].name for capture in each.pair.captures)
            log.info(f"Dropped {name} ({files}): {each.fault.reason}")
            if each.known_as and not each.withdraws and each.fault.kind != "duplicate":
                log.info(f"{each.known_as}, which has the same M, stays as it was.")
    kept = [(name, each) for name, each in outcomes if not each.fault]
    if renamed := [name for name, each in kept if name != each.pair.name and not each.known_as]:
        log.info(f"Other scenes have the names of {len(renamed)} pairs. The first is {renamed[0]}.")
    if cropped := sum(bool(each.scene.region) for _, each in kept):
        log.info(f"Cut {cropped} to their regions, which {output} remembers.")
    sizes = Counter(scene.split for scene in record.held().values())
    log.info(
        f"Kept {len(kept)} of {len(outcomes)} pairs; {output / REPORT} lists them."
        f" {output} holds {', '.join(f'{sizes[split]} {split}' for split in SPLITS)}."
    )
    if sizes and (empty := [split for split in splits.wanted if not sizes[split]]):
        log.warning(f"No scene is in {' or '.join(empty)}. The next new pair or place goes there.")


def _require_known(
    record: Record, outcomes: dict[str, Outcome], regions: dict[str, Region | None], keep: list[str]
) -> None:
    """A scene from another input may be named too, if nothing about it is to change."""
    seen = {key for name, each in outcomes.items() for key in (name, each.pair.name)}
    scenes = record.held()
    settled = {
        name
        for name, scene in scenes.items()
        if name not in regions or list(regions[name] or []) == (scene.region or [])
    }
    if unknown := sorted({*regions, *keep} - seen - settled):
        output = record.folder
        raise UserError(
            f"keep= or regions= names no such pair: {', '.join(unknown)}. Use the names that"
            f" {output / REPORT} gives this input's pairs, and run again with output={output}."
        )
