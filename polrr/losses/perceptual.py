"""The feature term of the perceptual loss."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from polrr.errors import require
from polrr.models.vgg import VGG


class VGGLoss(nn.Module):
    """A loss summed over VGG layers, with `layers` giving each one's weight."""

    def __init__(self, vgg: VGG, layers: Mapping[str, float]) -> None:
        super().__init__()
        is_weights = isinstance(layers, Mapping) and all(
            isinstance(weight, int | float) and weight >= 0 for weight in layers.values()
        )
        expected = "weights of 0 or more by layer, such as {conv2_2: 1.0}"
        require(is_weights and any(layers.values()), "layers", layers, expected)
        vgg.check_layers(layers)
        self.vgg = vgg
        self.layers = {name: weight for name, weight in layers.items() if weight}

    def weighted_sum(self, values: Mapping[str, Tensor]) -> Tensor:
        return torch.stack([weight * values[name] for name, weight in self.layers.items()]).sum()


class FeatureLoss(VGGLoss):
    """sum over l of beta_l mean |v_l(O estimate) - v_l(O truth)| (Eq. 9), on linear light."""

    def forward(self, estimate: Tensor, truth: Tensor, mask: Tensor | float = 1) -> Tensor:
        ours = self.vgg(estimate * mask, self.layers)
        theirs = self.vgg(truth * mask, self.layers)
        return self.weighted_sum(
            {name: MeanDistance.apply(ours[name], theirs[name]) for name in ours}
        )


class MeanDistance(torch.autograd.Function):
    """mean |estimate - truth|, keeping only the signs for a backward pass of one multiplication."""

    @staticmethod
    def forward(ctx: Any, estimate: Tensor, truth: Tensor) -> Tensor:
        difference = estimate - truth
        ctx.save_for_backward(difference.sign())
        # Short sums first, so that the total is exact in fp32 without an fp32 copy of the map.
        sums = difference.abs_().sum(dim=1)
        return sums.to(at_least_fp32(sums)).sum() / difference.numel()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None]:
        (signs,) = ctx.saved_tensors
        slope = signs * (gradient / signs.numel())
        return slope, -slope if ctx.needs_input_grad[1] else None


def at_least_fp32(tensor: Tensor) -> torch.dtype:
    return torch.promote_types(tensor.dtype, torch.float32)
