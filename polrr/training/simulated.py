"""Batches that the simulator makes as they are needed."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from polrr.data.batch import Batch
from polrr.simulation.settings import SimulationSettings
from polrr.simulation.simulator import simulate
from polrr.utils.seeding import derive_rng, derive_seed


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
