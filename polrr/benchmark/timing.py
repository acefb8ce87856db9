"""Timing one case in a fresh process, since its allocator and peak memory belong to a process."""

import json
import logging
import os
import resource
import statistics
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import torch

import polrr
from polrr.benchmark.workloads import Case

HUGE_PAGES = "THP_MEM_ALLOC_ENABLE"
# Quick cases are repeated for at least this long.
LEAST_SECONDS = 1.0


class Timing(NamedTuple):
    seconds: float  # the median, for one item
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
    work, items = case.work()
    times: list[float] = []
    # The first call is a warm-up.
    while len(times) <= repeats or sum(times[1:]) < LEAST_SECONDS:
        started = time.perf_counter()
        work()
        if case.device != "cpu":
            torch.accelerator.synchronize()
        times.append(time.perf_counter() - started)
    return Timing(statistics.median(times[1:]) / items, _peak_bytes(case.device) / 1e9)


def _peak_bytes(device: str) -> int:
    if device.startswith("cuda"):
        return torch.cuda.max_memory_allocated(device)
    if sys.platform == "darwin":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    # On Linux, ru_maxrss would start at the parent's peak.
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


if __name__ == "__main__":
    logging.disable()
    fields, repeats, tuned_allocator = json.loads(sys.argv[1])
    if tuned_allocator:
        polrr.tune_allocator()
    print(json.dumps(_measure(Case(**fields), repeats)))
