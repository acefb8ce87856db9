"""`prepared.json`: the scenes that a dataset holds, and the settings that made them."""

import hashlib
import os
import shutil
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polrr.utils.errors import UserError
from polrr.utils.files import natural_key, read_json, write_csv, write_json
from polrr.utils.hashing import digest

RECORD = "prepared.json"
REPORT = "report.csv"
# New files wait here until the record names them, so that no interruption leaves half a scene.
INCOMING = ".incoming"
FORMAT_VERSION = 3
COLUMNS = ("name", "result", "split", "fault", "reason", "files")


@dataclass
class Scene:
    split: str = ""
    files: list[str] = field(default_factory=list)
    # The input's subfolder, whose scenes share a split.
    place: str | None = None
    sources: str = ""
    # The `content_hash` of each shot. M's is what identifies the scene.
    mixed: str | None = None
    reflection: str | None = None
    # Of the shots' paths, sizes and times, so that unchanged files need not be decoded.
    fingerprint: str = ""
    camera: dict[str, Any] | None = None
    region: list[int] | None = None
    # The kind of fault that `keep` overruled, and its reason.
    overruled: list[str] | None = None

    @property
    def version(self) -> str:
        """A hash of all that its files depend on. They are written once for each."""
        camera = self.camera and sorted(self.camera.items())
        return digest(self.mixed, self.reflection, camera, self.region)


@dataclass
class Record:
    folder: Path
    scenes: dict[str, Scene] = field(default_factory=dict)
    # The latest run's `val`, `test`, `seed` and `camera`.
    settings: dict[str, Any] = field(default_factory=dict)

    def stands(self, scene: Scene) -> bool:
        return bool(scene.files) and all((self.folder / file).exists() for file in scene.files)

    def held(self) -> dict[str, Scene]:
        """Others are remembered only so that they return to the same name and split."""
        return {name: scene for name, scene in self.scenes.items() if self.stands(scene)}

    def incoming(self, scene: Scene) -> Path:
        return self.folder / INCOMING / scene.version

    def save(self) -> None:
        """Write the record, then move in the files that it names, a killed run's included."""
        scenes = {name: asdict(self.scenes[name]) for name in sorted(self.scenes)}
        content = {"format_version": FORMAT_VERSION, "settings": self.settings, "scenes": scenes}
        write_json(self.folder / RECORD, content)
        for name, scene in self.scenes.items():
            incoming = self.incoming(scene)
            for staged in incoming.glob("*/*.png"):
                file = final_name(staged.relative_to(incoming), name, scene.split)
                if file in scene.files:
                    (self.folder / file).parent.mkdir(parents=True, exist_ok=True)
                    staged.replace(self.folder / file)
        shutil.rmtree(self.folder / INCOMING, ignore_errors=True)

    def write_report(self, left_out: Iterable[list[str]]) -> None:
        """Every scene in the dataset, and then what the latest run left out of it."""
        held = sorted(self.held().items(), key=lambda each: natural_key(each[0]))
        kept = ([name, "kept", x.split, *(x.overruled or ["", ""]), x.sources] for name, x in held)
        write_csv(self.folder / REPORT, [COLUMNS, *kept, *left_out])


def read_record(folder: Path) -> dict[str, Any]:
    """The JSON, in the format that it was written in."""
    path = folder / RECORD
    if not path.exists():
        if folder.exists() and any(not each.name.startswith(".") for each in folder.iterdir()):
            raise UserError(
                f"{folder} is not empty, and prepare did not write it. Choose a new folder."
            )
        return {"format_version": FORMAT_VERSION, "scenes": {}}
    content = read_json(path)
    try:
        if content["format_version"] > FORMAT_VERSION:
            raise UserError(f"{path} is from a newer polrr. Upgrade polrr.")
        for scene in content["scenes"].values():
            require_inside(folder, [scene["split"], *scene["files"]])
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{path} is damaged. Restore it from a copy.") from error
    return content


def require_inside(folder: Path, names: Iterable[str]) -> None:
    home = os.path.abspath(folder)
    if not all(Path(os.path.abspath(folder / name)).is_relative_to(home) for name in names):
        raise UserError(f"{folder / RECORD} names files outside its folder. Choose a new output=.")


def final_name(staged: Path, name: str, split: str) -> str:
    """Where `Mixed/scene.png` or `Mixed/scene_045.png` goes."""
    return f"{split}/{staged.parent.name}/{name}{staged.name.removeprefix('scene')}"


def content_hash(values: NDArray[Any]) -> str:
    """The same in any file format, and whether the bits are aligned low or high."""
    if values.dtype.kind == "u" and (used := int(np.bitwise_or.reduce(values, axis=None))):
        values = (values // (used & -used)).astype(np.promote_types(values.dtype, np.uint16))
    hashed = hashlib.sha256(repr(values.shape).encode())
    hashed.update(np.ascontiguousarray(values).data)
    return hashed.hexdigest()[:32]


def place_of(name: str) -> str | None:
    """The shots of one subfolder show one place, and so must stay in one split."""
    *folders, _ = PurePosixPath(name).parts
    return folders[0] if folders else None
