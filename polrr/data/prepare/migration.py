"""Opening a prepared dataset of any format. No image is changed."""

import csv
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from polrr.camera import Camera
from polrr.camera.capture import Capture
from polrr.data.prepare.record import (
    REPORT,
    Record,
    Scene,
    content_hash,
    place_of,
    read_record,
    require_inside,
)
from polrr.data.triples import FOLDERS
from polrr.polarization.stokes import ANGLES
from polrr.utils.errors import UserError
from polrr.utils.parallel import threaded_map

ORDER_HASH = "order-"


def open_record(folder: Path) -> Record:
    """Call it with the folder locked."""
    content = read_record(folder)
    keys = {each.name for each in fields(Scene)}
    scenes = {
        name: Scene(**{key: scene[key] for key in keys & scene.keys()})
        for name, scene in content["scenes"].items()
    }
    record = Record(folder, scenes, content.get("settings", {}))
    if content["format_version"] == 1:
        _recover_sources(record)
    if pending := content.get("pending"):
        _finish_moves(folder, pending)
    unhashed = [scene for scene in record.held().values() if not scene.mixed]
    for _ in threaded_map(lambda scene: _hash_written(record, scene), unhashed):
        pass
    return record


def _recover_sources(record: Record) -> None:
    """Format 1 kept a scene's place in its name, and its sources in the report alone."""
    rows = {}
    if (record.folder / REPORT).exists():
        with (record.folder / REPORT).open(encoding="utf-8-sig", errors="replace") as stream:
            rows = {row.get("name"): row for row in csv.DictReader(stream)}
    for name, scene in record.scenes.items():
        scene.place, scene.fingerprint = place_of(name), ""
        if (row := rows.get(name)) and row.get("result") == "kept":
            scene.sources = row.get("files", "")
            scene.overruled = [row["fault"], row["reason"]] if row.get("fault") else None


def _finish_moves(folder: Path, pending: dict[str, Any]) -> None:
    """A run of format 2 that was killed while it saved left these."""
    require_inside(folder, [*pending["moves"], *pending["moves"].values(), *pending["stale"]])
    for source, target in pending["moves"].items():
        if (folder / source).exists():
            (folder / target).parent.mkdir(parents=True, exist_ok=True)
            (folder / source).replace(folder / target)
    for name in pending["stale"]:
        (folder / name).unlink(missing_ok=True)


def _hash_written(record: Record, scene: Scene) -> None:
    """Format 1 stored no hash of the shots, so the files that it wrote give one."""
    with suppress(UserError):  # A damaged scene stays as it is.
        scene.mixed, scene.reflection = (order_hash(written(record, scene, x)) for x in (0, 1))


def written(record: Record, scene: Scene, layer: int) -> Tensor:
    """The samples of M (0) or R (1)."""
    count = len(scene.files) // len(FOLDERS)
    files = tuple(record.folder / file for file in scene.files[layer * count :][:count])
    capture = Capture("", files, angles=ANGLES if count > 1 else ())
    return capture.load(Camera(bit_depth=16)).frames().samples[0]


def order_hash(samples: Tensor) -> str:
    """Of where the brighter half of a plane rises to the right, which no level or gamma changes."""
    plane = samples[0, 0].numpy()
    brighter = np.maximum(plane, np.median(plane))
    return ORDER_HASH + content_hash(brighter[:, 1:] > brighter[:, :-1])
