"""Bringing the content of an older checkpoint up to the present format, one format at a time."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from polrr.checkpoints.origin import Origin, recipe_digest

Content = dict[str, Any]
POLARRR = {"_target_": "polrr.data.PolarRR"}
PANE_NET_MODULES = {
    "first_poll": "down_pool",
    "second_poll": "up_pool",
    "developer": "mosaic_filter",
}


def format_1_origin(path: Path, data_root: str | None, config: Content | None = None) -> Origin:
    """Only `last.pt` held the config. That of `best.pt` is in the run's folder, if anywhere."""
    try:
        if config is None and path.parent.name == "checkpoints":
            config = yaml.safe_load((path.parents[1] / "config.yaml").read_bytes())
        if config:
            # A simulated set was read with the default camera.
            camera = config["camera"] if config["data"]["root"] else None
            recipe = recipe_digest(config, data_root or config["data"]["root"])
            return Origin(recipe, config["seed"], POLARRR, camera, data_root)
    except OSError, yaml.YAMLError, KeyError, TypeError:
        pass
    return Origin(data_root=data_root)


def _from_format_1(content: Content, path: Path) -> Content:
    training = content["training"]
    origin = format_1_origin(path, content.pop("data_root"), training and training["config"])
    if training:
        config = training["config"]
        del config["trainer"]["compile"]
        # `ablation=no_pncc` left a bare weight in a recipe that had no such term.
        config["loss"] = {name: x for name, x in config["loss"].items() if "_target_" in x}
        for term in config["loss"].values():
            if term["_target_"] == "polrr.losses.LogMSELoss":
                term.setdefault("floor", 1e-3)
        choices = {"experiment": "demo", "ablation": "full", **training.pop("overrides")}
        training |= {"choices": choices, "loss_weights": {}, "unaveraged": None}
    return content | {"origin": asdict(origin)}


def _from_format_2(content: Content, path: Path) -> Content:
    """Three modules of `PaneNet`, which may be part of a user's model, have other names now."""
    mark = "developer.across_angles.side_taps"
    owners = [key.removesuffix(mark) for key in content["model"] if key.endswith(mark)]
    names = {owner + old: owner + new for owner in owners for old, new in PANE_NET_MODULES.items()}

    def renamed(key: str) -> str:
        old = next((each for each in names if f"{key}.".startswith(f"{each}.")), "")
        return names.get(old, "") + key.removeprefix(old)

    content["model"] = {renamed(key): x for key, x in content["model"].items()}
    if training := content["training"]:
        if training["unaveraged"]:
            training["unaveraged"] = {renamed(key): x for key, x in training["unaveraged"].items()}
        if "freeze" in training["config"]:
            training["config"]["freeze"] = list(map(renamed, training["config"]["freeze"]))
    return content


# By the format that each one reads. It returns the next.
MIGRATIONS: dict[int, Callable[[Content, Path], Content]] = {1: _from_format_1, 2: _from_format_2}
