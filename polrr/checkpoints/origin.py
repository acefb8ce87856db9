"""What made a model: enough to score it on its own data, and to tell a repeat from a variant."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from polrr.utils.hashing import digest

# Keys of a run's config that say where and how it runs, and not what it learns.
OPERATIONAL_KEYS = (
    *("output", "resume", "note", "device", "data.cache_dir", "data.cache_gb", "data.workers"),
    *("trainer.pause_at", "trainer.log_every", "trainer.save_every"),
)
# All that a repeat of the same experiment is free to change.
INCIDENTAL_KEYS = ("seed", "label", "data.root", "data.generated_root", *OPERATIONAL_KEYS)


@dataclass
class Origin:
    # Shared by runs that differ in nothing but the seed. These four are None if it is unknown.
    recipe: str | None = None
    seed: int | None = None
    # The config's `dataset` and `camera`, as the training data was read.
    dataset: dict[str, Any] | None = None
    camera: dict[str, Any] | None = None
    # What `eval` scores unless it is given another dataset.
    data_root: str | None = None
    # For each class outside polrr that the run used, a digest of its source files.
    code: dict[str, str] = field(default_factory=dict)


def code_folder(code: dict[str, str]) -> str:
    """Where, in a run's folder, the copy of that code lies."""
    return f"code/{digest(code)[:8]}"


def recipe_digest(config: dict[str, Any], data: object) -> str:
    """Of a resolved config, with `data` standing for the dataset wherever it lies."""
    config = without_keys(config, INCIDENTAL_KEYS)
    # A local file holds the same weights as the download does.
    config["vgg"]["weights"] = config["vgg"]["weights"] == "random"
    return digest(config, data)


def without_keys(config: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
    config = copy.deepcopy(config)
    for key in keys:
        section, _, name = key.rpartition(".")
        (config[section] if section else config).pop(name, None)
    return config
