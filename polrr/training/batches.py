"""The batches of each step, from disk or from the simulator, as a function of the step alone."""

import math
from collections.abc import Collection, Generator
from dataclasses import dataclass, replace
from itertools import count

import torch
from torch import Tensor

from polrr.data.augmentation import StoredSamples
from polrr.data.batch import Batch
from polrr.simulation.settings import SimulationSettings
from polrr.simulation.simulator import simulate
from polrr.training.distributed import World
from polrr.utils.hashing import derive_rng, derive_seed
from polrr.utils.parallel import threaded_map


@dataclass
class SimulatedSamples:
    """Views made on the training device from a bank of scenes that lies there."""

    scenes: Tensor
    settings: SimulationSettings
    view_sides: list[int]
    view_forms: list[str]
    half_size_steps: int
    seed: int
    # The targets that the loss names. A layer's four angles are made only if they are among them.
    wanted: Collection[str] = ()

    def draw(self, step: int, positions: range) -> Batch:
        rng = derive_rng(self.seed, "view", step)
        side, form = int(rng.choice(self.view_sides)), str(rng.choice(self.view_forms))
        if step < self.half_size_steps:
            side = min(self.view_sides) // 2
        seeds = [derive_seed(self.seed, "pair", position) for position in positions]
        glass, sensor = self.settings.glass, self.settings.sensor
        is_masked = rng.random() < self.settings.masked
        glass = replace(glass, absent=0.0) if is_masked else glass
        views = simulate(self.scenes, seeds, (side, side), glass, sensor, form)
        views = views.masked() if is_masked else views
        # The truth is exact, even where the sensor saturates.
        mask = torch.ones_like(views.glazing.glass)
        names = [f"simulated view {position}" for position in positions]
        targets = views.truth()
        for name, light in ("transmission", views.transmitted), ("reflection", views.reflected):
            if f"{name}_planes" in self.wanted:
                black = views.sensor.black * (name == "transmission")
                targets[f"{name}_planes"] = (views.sensor.planes(light) + black).clamp_(0, 1)
        return Batch(views.shoot_mixture(), targets, mask, names)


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

    def starting_at(self, first_step: int) -> Generator[list[Batch]]:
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
