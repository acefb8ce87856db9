"""The batches of each step, from disk or from the simulator, as a function of the step alone."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from itertools import count

import torch
from torch import Tensor

from polrr.data.augmentation import Samples
from polrr.data.batch import Batch, join_batches
from polrr.data.triples import complete_triple
from polrr.parallel import threaded_map
from polrr.polarization.stokes import mean_of_angles
from polrr.seeding import derive_rng, derive_seed
from polrr.simulation.settings import SimulationSettings
from polrr.simulation.simulator import simulate_pairs
from polrr.training.team import Team


@dataclass
class SimulatedSamples:
    """Pairs made on the training device from a bank of scenes that lies there."""

    scenes: Tensor
    settings: SimulationSettings
    view_sides: list[int]
    seed: int

    def draw(self, step: int, positions: range) -> Batch:
        side = int(derive_rng(self.seed, "view", step).choice(self.view_sides))
        seeds = [derive_seed(self.seed, "pair", position) for position in positions]
        glass, sensor = self.settings.glass, self.settings.sensor
        triple = complete_triple(*simulate_pairs(self.scenes, seeds, (side, side), glass, sensor))
        layers = map(mean_of_angles, (triple.reflection, triple.transmission))
        names = [f"simulated pair {position}" for position in positions]
        return Batch(triple.mixed, next(layers), next(layers), names)


@dataclass
class Batches:
    """Step n takes the next `samples_per_step` of one stream, however many ranks share them."""

    stored: Samples | None
    simulated: SimulatedSamples | None
    simulated_share: float
    batch_size: int
    accumulate: int
    workers: int
    team: Team

    @property
    def samples_per_step(self) -> int:
        return self.batch_size * self.accumulate * self.team.size

    @property
    def steps_per_epoch(self) -> float | None:
        if self.stored is None:
            return None
        return len(self.stored.store) / self.samples_per_step / (1 - self.simulated_share)

    def starting_at(self, first_step: int) -> Generator[list[Batch], None, None]:
        """For each step, this rank's `accumulate` batches, on its device."""
        loaded = threaded_map(self._load, count(first_step), self.workers)
        for step, batches in enumerate(loaded, first_step):
            if batches:
                yield [batch.to(self.team.device) for batch in batches]
            else:
                assert self.simulated is not None
                yield [self.simulated.draw(step, part) for part in self._positions(step)]

    def _load(self, step: int) -> list[Batch]:
        """Nothing for a simulated step. Those are spread evenly among the others."""
        before, after = (math.ceil(n * (1 - self.simulated_share)) for n in (step, step + 1))
        if self.stored is None or before == after:
            return []
        stride = self.stored.stride(step)
        batches = [
            join_batches([self.stored.draw(position, stride) for position in part])
            for part in self._positions(before)
        ]
        if self.team.device.type != "cuda":
            return batches
        with torch.cuda.device(self.team.device):
            return [batch.pinned() for batch in batches]

    def _positions(self, step: int) -> list[range]:
        first = step * self.samples_per_step + self.team.rank * self.batch_size * self.accumulate
        starts = (first + part * self.batch_size for part in range(self.accumulate))
        return [range(start, start + self.batch_size) for start in starts]
