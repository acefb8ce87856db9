"""Timing one case in a fresh process, since its allocator and peak memory belong to a process."""

import json
import logging
import math
import os
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

import polrr
from polrr.studies.benchmark.workloads import Case, Work

HUGE_PAGES = "THP_MEM_ALLOC_ENABLE"
# Quick cases are repeated for at least this long.
LEAST_SECONDS = 1.0


class Timing(NamedTuple):
    """Each of a case's calls counts with its median over the repeats."""

    seconds: float  # the mean, for one item
    slowest: float
    gigabytes: float  # the peak of the whole process, or of the GPU


def time_case(case: Case, repeats: int, tuned_allocator: bool) -> Timing:
    environment = {name: value for name, value in os.environ.items() if name != HUGE_PAGES}
    request = json.dumps([asdict(case), repeats, tuned_allocator])
    result = subprocess.run(
        [sys.executable, "-m", __name__, request],
        cwd=Path(polrr.__file__).parents[1],
        env=environment | ({HUGE_PAGES: "1"} if tuned_allocator else {}),
        stdout=subprocess.PIPE,
        check=True,
    )
    return Timing(*json.loads(result.stdout.splitlines()[-1]))


def _measure(case: Case, repeats: int) -> Timing:
    calls, items = case.work()
    rounds: list[list[float]] = []
    # The first round is a warm-up.
    while len(rounds) <= repeats or np.sum(rounds[1:]) < LEAST_SECONDS:
        rounds.append([_seconds(call, case.device) for call in calls])
    seconds = np.median(rounds[1:], axis=0) / items
    return Timing(seconds.mean(), seconds.max(), _peak_bytes(case.device) / 1e9)


def _seconds(call: Work, device: str) -> float:
    started = time.perf_counter()
    call()
    if device != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter() - started


def _peak_bytes(device: str) -> float:
    if device.startswith("cuda"):
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    if sys.platform == "linux":  # Here ru_maxrss would start at the parent's peak.
        return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return math.nan


if __name__ == "__main__":
    logging.disable()
    fields, repeats, tuned_allocator = json.loads(sys.argv[1])
    if tuned_allocator:
        polrr.tune_allocator()
    print(json.dumps(_measure(Case(**fields), repeats)))
