"""The batches of each step, from disk or from the simulator, as a function of the step alone."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from itertools import count

import torch

from polrr.data.augmentation import StoredSamples
from polrr.data.batch import Batch
from polrr.training.distributed import World
from polrr.training.simulated import SimulatedSamples
from polrr.utils.parallel import threaded_map


@dataclass
class Batches:
    """Step n takes the next `samples_per_step` of one stream, however many ranks share them."""

    stored: StoredSamples | None
    simulated: SimulatedSamples | None
    simulated_share: float
    batch_size: int
    accumulate: int
    workers: int
    world: World

    @property
    def samples_per_step(self) -> int:
        return self.batch_size * self.accumulate * self.world.size

    @property
    def steps_per_epoch(self) -> float | None:
        if self.stored is None:
            return None
        return len(self.stored.dataset) / self.samples_per_step / (1 - self.simulated_share)

    def starting_at(self, first_step: int) -> Generator[list[Batch], None, None]:
        """For each step, this rank's `accumulate` batches, on its device."""
        loaded = threaded_map(self._load, count(first_step), self.workers)
        for step, batches in enumerate(loaded, first_step):
            if batches:
                yield [batch.to(self.world.device) for batch in batches]
            else:
                assert self.simulated is not None
                yield [self.simulated.draw(step, part) for part in self._positions(step)]

    def _load(self, step: int) -> list[Batch]:
        """Nothing for a simulated step. Those are spread evenly among the others."""
        before, after = (math.ceil(n * (1 - self.simulated_share)) for n in (step, step + 1))
        if self.stored is None or before == after:
            return []
        batches = [self.stored.draw(step, part) for part in self._positions(before)]
        if self.world.device.type != "cuda":
            return batches
        with torch.cuda.device(self.world.device):
            return [batch.pinned() for batch in batches]

    def _positions(self, step: int) -> list[range]:
        first = step * self.samples_per_step + self.world.rank * self.batch_size * self.accumulate
        starts = (first + part * self.batch_size for part in range(self.accumulate))
        return [range(start, start + self.batch_size) for start in starts]
