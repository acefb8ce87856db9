"""What a model costs, for the columns of a table."""

from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from polrr.models.separator import Separator
from polrr.polarization.frames import Frames


@torch.no_grad()
def model_cost(model: Separator, frames: Frames) -> dict[str, int] | None:
    """All the weights that inference needs, and the FLOPs of its convolutions and products.

    A multiplication and an addition count as two. None for a method without weights.
    """
    parameters = sum(each.numel() for each in model.parameters())
    if not parameters:
        return None
    with FlopCounterMode(
        display=False, custom_mapping={torch.ops.aten.addmm_: _product}
    ) as counter:
        model(frames)
    return {"parameters": parameters, "flops": counter.get_total_flops()}


def _product(_: torch.Size, left: torch.Size, right: torch.Size, **__: Any) -> int:
    """torch counts `addmm`, but not its in-place form."""
    return 2 * left.numel() * right[1]
