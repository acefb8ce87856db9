"""`benchmark`: time polrr beside the plain version of the paper's method."""

import logging
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from typing import Any

import hydra
import torch
from omegaconf import OmegaConf

from polrr.camera import Camera
from polrr.commands.dispatch import config_folder
from polrr.commands.job import job
from polrr.simulation.sets import SetSettings, write_set
from polrr.simulation.settings import SimulationSettings
from polrr.studies.benchmark import live
from polrr.studies.benchmark.timing import time_case
from polrr.studies.benchmark.workloads import FOLDER_LENGTH, MATRIX_WIDTH, Case
from polrr.utils.errors import require
from polrr.utils.files import output_folder, refuse_existing, write_csv
from polrr.utils.hardware import ComputeConfig, describe_device, uses_bf16

log = logging.getLogger(__name__)

LIVE_TASKS = ("mono", "colour")
TASKS = (*LIVE_TASKS, "step", "frame", "loader", "predict", "eval")
LOSS_OF_MODEL = {"two_stage": "paper", "stokes": "log_mse", "zhang": "zhang", "errnet": "errnet"}
BASELINES = ("plain", "decode", "codec", "polanalyser")
MATRIX_PLANE = 192, 192
COLUMNS = (
    *("task", "planes", "variant", "tuned_allocator", "seconds", "peak_gb", "speedup"),
    *("bits", "slowest_seconds"),
)


@dataclass
class Config(ComputeConfig):
    tasks: list[str]
    models: list[str]
    plain_tasks: list[str]
    step_sizes: list[list[int]]
    frame_sizes: list[list[int]]
    sensor_sizes: list[list[int]]
    bits: list[int]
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
        require(bool(self.bits) and set(self.bits) <= {8, 12}, "bits", self.bits, "8, 12 or both")
        require(self.repeats > 0, "repeats", self.repeats, "1 or more")


@hydra.main(config_name="benchmark")
@job(Config)
def main(config: Config) -> None:
    path = output_folder(config.output, "benchmark") / "benchmark.csv"
    refuse_existing([path])
    log.info(f"{_hardware(config)}; torch {torch.__version__}.")
    if set(config.tasks) & set(LIVE_TASKS) and not find_spec("polanalyser"):
        log.warning('To time polanalyser too, run in the checkout: pip install ".[benchmark]"')
    rows: list[tuple[object, ...]] = [COLUMNS]
    sizes = {"step": config.step_sizes} | dict.fromkeys(LIVE_TASKS, config.sensor_sizes)
    # Both sides of a ratio have the same allocator.
    allocators = [True, False] if config.allocator_share else [True]
    with tempfile.TemporaryDirectory() as scratch:
        for task in config.tasks:
            for size in sizes.get(task, config.frame_sizes):
                for cases, tuned in product(_groups(config, task, size, Path(scratch)), allocators):
                    for row in _timed(cases, config.repeats, tuned):
                        rows.append(row)
                        write_csv(path, rows)
    log.info(f"Wrote {path}.")


def _timed(cases: list[Case], repeats: int, tuned: bool) -> Iterator[tuple[object, ...]]:
    """A row for each case. The first is what the others are compared with, if it is a baseline."""
    baseline = None
    for case in cases:
        seconds, slowest, gigabytes = time_case(case, repeats, tuned)
        if baseline is None and case.variant in BASELINES:
            baseline = seconds
        speedup = baseline / seconds if baseline else None
        size = f"{case.height}x{case.width}"
        bits = case.bits if case.task in LIVE_TASKS else None
        name = ", ".join(
            [case.variant, *[f"{bits} bits"] * bool(bits), *["default allocator"] * (not tuned)]
        )
        figures = f"{seconds:9.4f} s, slowest{slowest:8.4f} s{gigabytes:6.2f} GB"
        ratio = f"{speedup:7.2f}x" if speedup else ""
        log.info(f"{case.task:<8}{size:<11}{name:<44}{figures}{ratio}")
        yield case.task, size, case.variant, tuned, seconds, gigabytes, speedup, bits, slowest


def _groups(config: Config, task: str, size: list[int], scratch: Path) -> list[list[Case]]:
    """The cases of a task at one size, in groups that are compared."""
    height, width = size
    folder = scratch / f"{height}x{width}"
    compute = str(config.torch_device), config.precision

    def case(variant: str, bits: int = 12) -> Case:
        model = variant if variant in LOSS_OF_MODEL else "two_stage"
        settings = _settings("model", model), _settings("loss", LOSS_OF_MODEL[model])
        return Case(task, variant, height, width, *compute, *settings, str(folder), bits)

    if task in LIVE_TASKS:
        folder.mkdir(exist_ok=True)
        live.write_panorama(folder / f"{task}.npy", task, height, width)
        live_variants = live.VARIANTS[0 if find_spec("polanalyser") else 1 :]
        return [[case(variant, bits) for variant in live_variants] for bits in config.bits]
    if task in ("loader", "predict", "eval"):
        one_folder = SetSettings(0, 0, FOLDER_LENGTH, height, width, 0, "mono")
        write_set(folder, one_folder, SimulationSettings(), Camera())
    baselines = ["codec"] * (task == "predict") + ["plain"] * (task in config.plain_tasks)
    variants = ["decode", "cache"] if task == "loader" else baselines + config.models
    return [list(map(case, variants))]


def _settings(group: str, name: str) -> Any:
    return OmegaConf.to_object(OmegaConf.load(config_folder() / group / f"{name}.yaml"))


def _hardware(config: Config) -> str:
    device = config.torch_device
    case = Case("matrix", "", *MATRIX_PLANE, str(device), "", {}, {}, "")
    operations = 2 * 9 * MATRIX_WIDTH**2 * case.height * case.width
    rates = []
    for kind in ["fp32"] + ["bf16"] * uses_bf16(device, config.precision):
        seconds, *_ = time_case(replace(case, variant=kind), config.repeats, tuned_allocator=True)
        rates.append(f"{operations / seconds / 1e9:.0f} GFLOP/s in {kind}")
    return f"{describe_device(device)}, with a matrix rate of {' and '.join(rates)}"
