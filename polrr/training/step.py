"""One optimization step. Nothing in it makes the host wait for the device."""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from polrr.data.batch import Batch
from polrr.losses.objective import Objective
from polrr.training.optimization import Optimizer


class ModelWithLoss(nn.Module):
    """One module, so that DDP covers the loss terms' own weights too."""

    def __init__(self, model: nn.Module, objective: Objective, distributed: bool = False) -> None:
        super().__init__()
        self.model = model
        self.objective = objective
        self.distributed = distributed

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        loss, terms = self.objective(self.model(batch.frames, targets=batch.targets), batch)
        # DDP waits for a gradient of every weight, even one that only a skipped term would reach.
        if self.distributed or not loss.requires_grad:
            loss = loss + 0 * sum(each.sum() for each in self.parameters() if each.requires_grad)
        return loss, terms


def training_step(
    module: nn.Module, optimizer: Optimizer, batches: list[Batch], rate_factor: float
) -> Tensor:
    """Step a `ModelWithLoss`. Returns the weighted terms, followed by the norm of the gradient."""
    terms = []
    statistics = [(x, x.clone()) for name, x in module.named_buffers() if ".running_" in name]
    for batch in batches:
        # Ranks exchange gradients once a step, with its last batch.
        deferring = isinstance(module, DistributedDataParallel) and batch is not batches[-1]
        with module.no_sync() if deferring else nullcontext():  # type: ignore[operator]
            loss, weighted = module(batch)
            # A non-finite loss must spoil the gradient, for that is what all ranks get to see.
            (loss * (1 / len(batches) + 0 * loss.detach())).backward()
        terms.append(weighted)
    norm = optimizer.step(rate_factor)
    for new, old in statistics:  # A dropped step must not spoil a normalization either.
        torch.where(norm.isfinite(), new, old, out=new)
    return torch.cat([torch.stack(terms).mean(0), norm[None]])
