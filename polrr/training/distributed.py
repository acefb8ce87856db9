"""The processes of one run: several under `torchrun`, and otherwise just this one."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from polrr.utils.errors import UserError

# The others wait this long while one rank downloads, simulates or fills the cache.
PATIENCE = timedelta(hours=6)


@dataclass
class World:
    device: torch.device
    rank: int = 0
    size: int = 1
    # Always gloo, so that agreeing on a number never makes the host wait for a GPU.
    hosts: Any = None

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def gather[Value](self, value: Value) -> list[Value]:
        """Every rank's value, on every rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value, self.hosts)
        return values

    def largest(self, *numbers: float) -> list[float]:
        values = torch.tensor(numbers, dtype=torch.float64)
        if self.size > 1:
            dist.all_reduce(values, dist.ReduceOp.MAX, self.hosts)
        return values.tolist()

    def on_main[Value](self, work: Callable[[], Value]) -> Value:
        """Do `work` on rank 0 alone. All ranks get its result, or its error."""
        outcome: Any = None
        if self.is_main:
            try:
                outcome = work()
            except (UserError, OSError) as error:
                outcome = error
        outcome = self.gather(outcome)[0]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def main_first[Value](self, work: Callable[[], Value]) -> Value:
        """Do `work` on rank 0, which downloads or writes, and then on the others, which find it."""
        results = []
        self.on_main(lambda: results.append(work()))
        return results[0] if self.is_main else work()


@contextmanager
def join_world(device: torch.device) -> Iterator[World]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield World(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        hosts = dist.new_group(backend="gloo", timeout=PATIENCE)
        yield World(device, dist.get_rank(), dist.get_world_size(), hosts)
    finally:
        dist.destroy_process_group()
