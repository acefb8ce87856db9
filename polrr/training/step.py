"""One optimization step. Nothing in it makes the host wait for the device."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from polrr.data.batch import Batch
from polrr.losses.objective import Objective
from polrr.models.separation import Separation
from polrr.polarization.stokes import exposure_mask
from polrr.training.optimization import Optimizer


def training_step(
    model: nn.Module,
    objective: Objective,
    optimizer: Optimizer,
    batches: list[Batch],
    rate_factor: float,
) -> Tensor:
    """Returns the weighted loss terms, followed by the norm of the gradient."""
    terms = []
    for batch in batches:
        # Ranks exchange gradients once a step, with its last batch.
        deferring = isinstance(model, DistributedDataParallel) and batch is not batches[-1]
        with model.no_sync() if deferring else nullcontext():  # type: ignore[operator]
            truth = Separation(batch.transmission, batch.reflection)
            loss, weighted = objective(model(batch.mixed), truth, exposure_mask(batch.mixed))
            # A non-finite loss must spoil the gradient, for that is what all ranks get to see.
            (loss * (1 / len(batches) + 0 * loss.detach())).backward()
        terms.append(weighted)
    norm = optimizer.step(rate_factor)
    return torch.cat([torch.stack(terms).mean(0), norm[None]])
