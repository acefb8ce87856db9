"""Scoring the model during training, with the images shared out among the ranks."""

from collections.abc import Mapping
from dataclasses import dataclass

import torch

from polrr.data.batch import Batch
from polrr.data.cache import CachedDataset, to_float
from polrr.evaluation.metrics import Metric
from polrr.evaluation.pictures import Picture, panel
from polrr.evaluation.scoring import PROTOCOLS, Scores, mean_scores, require_shape, score
from polrr.models.separator import Separator
from polrr.training.distributed import World
from polrr.utils.parallel import threaded_map

PICTURES = 3


@dataclass
class Validation:
    dataset: CachedDataset
    # The first decides which model is best.
    metrics: Mapping[str, Metric]
    world: World

    @property
    def id(self) -> str:
        """Scores compare only while this stays the same."""
        return f"{self.dataset.fingerprint} {' '.join(self.metrics)}"

    def is_better(self, scores: Scores, other: Scores) -> bool:
        name, metric = next(iter(self.metrics.items()))
        ours, theirs = ((each["transmission"] or {})[name] for each in (scores, other))
        return metric.is_better(ours, theirs)

    @torch.no_grad()
    def __call__(self, model: Separator) -> tuple[Scores, dict[str, Picture]]:
        """The mean scores over all ranks, and panels of this rank's first images."""
        world, scores = self.world, []
        panels: dict[str, Picture] = {}
        model.eval()
        indices = range(world.rank, len(self.dataset), world.size)
        for batch in threaded_map(lambda index: self._load(index, model), indices, 2):
            batch = batch.to(world.device)
            estimate = model(batch.frames, at_planes=True)
            scores.append(score(estimate, batch, self.metrics))
            if len(panels) < PICTURES:
                panels[batch.names[0]] = panel(estimate, batch)
        model.train()
        return mean_scores([each for part in world.gather(scores) for each in part]), panels

    @torch.no_grad()
    def try_out(self, model: Separator) -> None:
        """A model that trains on crops may yet fail on a whole image."""
        batch = self._load(0, model).to(self.world.device)
        try:
            layer = model.eval()(batch.frames, at_planes=True).transmission
        except RuntimeError as error:
            error.add_note(
                f"The model failed on {batch.names[0]}, whose planes are {batch.frames.size}. If it"
                " needs sides that divide by 16, say, give its class `size_multiple = 16`."
            )
            raise
        require_shape(batch.names[0], layer, batch.targets["transmission"].shape)
        model.train()

    def _load(self, index: int, model: Separator) -> Batch:
        example = self.dataset[index].map(to_float)
        return PROTOCOLS["standard"].batch(example, model.sensor_resolution)


@torch.no_grad()
def training_panel(model: Separator, batch: Batch) -> dict[str, Picture]:
    """Something to look at in a run that has no validation set."""
    picture = panel(model.eval()(batch.frames, at_planes=True), batch)
    model.train()
    return {"a training sample": picture}
