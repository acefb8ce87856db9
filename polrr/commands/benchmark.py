"""`benchmark`: time polrr beside the plain version of the paper's method."""

import logging
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import hydra
import torch
from omegaconf import OmegaConf

from polrr.benchmark import live
from polrr.benchmark.timing import time_case
from polrr.benchmark.workloads import FOLDER_LENGTH, MATRIX_WIDTH, Case
from polrr.camera import Camera
from polrr.commands.dispatch import config_folder
from polrr.commands.job import job
from polrr.errors import require
from polrr.files import output_folder, refuse_existing, write_csv
from polrr.hardware import ComputeConfig, describe_device, uses_bf16
from polrr.simulation.sets import SetSettings, write_set
from polrr.simulation.settings import SimulationSettings

log = logging.getLogger(__name__)

LIVE_TASKS = ("mono", "colour")
TASKS = (*LIVE_TASKS, "step", "frame", "loader", "predict", "eval")
LOSS_OF_MODEL = {"two_stage": "paper", "stokes": "log_mse", "zhang": "zhang", "errnet": "errnet"}
BASELINES = ("plain", "decode", "codec", "polanalyser")
MATRIX_PLANE = 192, 192
COLUMNS = ("task", "planes", "variant", "tuned_allocator", "seconds", "peak_gb", "speedup")


@dataclass
class Config(ComputeConfig):
    tasks: list[str]
    models: list[str]
    plain_tasks: list[str]
    step_sizes: list[list[int]]
    frame_sizes: list[list[int]]
    sensor_sizes: list[list[int]]
    repeats: int
    allocator_share: bool
    output: str | None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(set(self.tasks) <= set(TASKS), "tasks", self.tasks, f"some of {', '.join(TASKS)}")
        known = set(self.models) <= set(LOSS_OF_MODEL)
        require(known, "models", self.models, f"some of {', '.join(LOSS_OF_MODEL)}")
        for key in ("step_sizes", "frame_sizes", "sensor_sizes"):
            fits = all(len(size) == 2 and min(size) >= 16 for size in getattr(self, key))
            require(fits, key, getattr(self, key), "[height, width] pairs of 16 or more")
        require(self.repeats > 0, "repeats", self.repeats, "1 or more")


@hydra.main(config_name="benchmark", version_base="1.3")
@job(Config)
def main(config: Config) -> None:
    path = output_folder(config.output, "benchmark") / "benchmark.csv"
    refuse_existing([path])
    log.info(f"{_hardware(config)}; torch {torch.__version__}.")
    if set(config.tasks) & set(LIVE_TASKS) and not find_spec("polanalyser"):
        log.warning('To time polanalyser too, run in the checkout: pip install ".[benchmark]"')
    rows: list[tuple[object, ...]] = [COLUMNS]
    sizes = {"step": config.step_sizes} | dict.fromkeys(LIVE_TASKS, config.sensor_sizes)
    with tempfile.TemporaryDirectory() as scratch:
        for task in config.tasks:
            for size in sizes.get(task, config.frame_sizes):
                baseline = None
                for case, tuned_allocator in _cases(config, task, size, Path(scratch)):
                    seconds, gigabytes = time_case(case, config.repeats, tuned_allocator)
                    if baseline is None and case.variant in BASELINES:
                        baseline = seconds
                    speedup = baseline / seconds if baseline else None
                    planes = f"{case.height}x{case.width}"
                    rows.append(
                        (task, planes, case.variant, tuned_allocator, seconds, gigabytes, speedup)
                    )
                    name = case.variant + (", tuned allocator" if tuned_allocator else "")
                    ratio = f"{speedup:8.2f}x" if speedup else ""
                    log.info(
                        f"{task:<8}{planes:<11}{name:<28}{seconds:9.4f} s{gigabytes:7.2f} GB{ratio}"
                    )
                    write_csv(path, rows)
    log.info(f"Wrote {path}.")


def _cases(
    config: Config, task: str, size: list[int], scratch: Path
) -> Iterator[tuple[Case, bool]]:
    """Each case, and whether it gets the tuned allocator, as it would from the `polrr` command."""
    height, width = size
    folder = scratch / f"{height}x{width}"
    compute = str(config.torch_device), config.precision
    if task in LIVE_TASKS:
        folder.mkdir(exist_ok=True)
        live.write_panorama(folder / f"{task}.npy", task, height, width)
        # These are called from Python, where the allocator is the default one.
        for variant in live.VARIANTS[0 if find_spec("polanalyser") else 1 :]:
            yield Case(task, variant, height, width, *compute, {}, {}, str(folder)), False
        return
    if task in ("loader", "predict", "eval"):
        write_set(
            folder,
            SetSettings(0, 0, FOLDER_LENGTH, height, width, 0, "mono"),
            SimulationSettings(),
            Camera(),
        )
    variants = ["codec"] * (task == "predict") + ["plain"] * (task in config.plain_tasks)
    variants += config.models
    for variant in ["decode", "cache"] if task == "loader" else variants:
        model = variant if variant in LOSS_OF_MODEL else "two_stage"
        settings = _settings("model", model), _settings("loss", LOSS_OF_MODEL[model])
        case = Case(task, variant, height, width, *compute, *settings, str(folder))
        by_default = variant not in BASELINES or variant == "codec"
        yield case, by_default
        if config.allocator_share and task in ("step", "frame"):
            yield case, not by_default


def _settings(group: str, name: str) -> Any:
    return OmegaConf.to_container(
        OmegaConf.load(config_folder() / group / f"{name}.yaml"), resolve=True
    )


def _hardware(config: Config) -> str:
    device = config.torch_device
    case = Case("matrix", "", *MATRIX_PLANE, str(device), "", {}, {}, "")
    operations = 2 * 9 * MATRIX_WIDTH**2 * case.height * case.width
    rates = []
    for kind in ["fp32"] + ["bf16"] * uses_bf16(device, config.precision):
        seconds = time_case(
            replace(case, variant=kind), config.repeats, tuned_allocator=True
        ).seconds
        rates.append(f"{operations / seconds / 1e9:.0f} GFLOP/s in {kind}")
    return f"{describe_device(device)}, with a matrix rate of {' and '.join(rates)}"
