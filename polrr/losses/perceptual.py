"""The feature term of the perceptual loss."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from polrr.models.vgg import VGG
from polrr.utils.errors import UserError, require

# beta_l of Eq. 9, at which each layer counts about as much as the pixels: see docs/method.md.
FEATURE_WEIGHTS = {
    "conv1_1": 0.9,
    "conv1_2": 0.35,
    "conv2_2": 0.18,
    "conv3_2": 0.13,
    "conv4_2": 0.34,
    "conv5_2": 0.85,
}
# Weights by layer, or items `name` or `name=weight`: a list, or a string with spaces between. YAML
# replaces a string as a whole, whereas it would merge one mapping into another.
Layers = Mapping[str, float] | Sequence[str] | str


class VGGLoss(nn.Module):
    """A loss summed over VGG layers. A layer given without a weight has its usual one, or 1."""

    all_colours = True
    usual_weights: ClassVar[Mapping[str, float]] = {}

    def __init__(self, vgg: VGG, layers: Layers) -> None:
        super().__init__()
        names = layers.split() if isinstance(layers, str) else layers
        if isinstance(names, Sequence):
            names = dict(self._weighted(str(item)) for item in names)
        is_weights = isinstance(names, Mapping) and all(
            isinstance(weight, int | float) and weight >= 0 for weight in names.values()
        )
        expected = "all the layers to use, such as [conv1_2, conv2_2] or {conv2_2: 1.0}"
        require(is_weights and any(names.values()), "layers", layers, expected)
        vgg.check_layers(names)
        self.vgg = vgg
        self.layers = {name: weight for name, weight in names.items() if weight}

    def _weighted(self, item: str) -> tuple[str, float]:
        name, _, weight = item.partition("=")
        try:
            return name, float(weight or self.usual_weights.get(name, 1.0))
        except ValueError as error:
            raise UserError(f"layers: expected a number after {name}=, not {weight}.") from error

    def weighted_sum(self, values: Mapping[str, Tensor]) -> Tensor:
        return torch.stack([weight * values[name] for name, weight in self.layers.items()]).sum()


class FeatureLoss(VGGLoss):
    """sum over l of beta_l mean |v_l(O estimate) - v_l(O truth)| (Eq. 9), on linear light."""

    usual_weights = FEATURE_WEIGHTS

    def forward(self, estimate: Tensor, truth: Tensor, mask: Tensor | float = 1) -> Tensor:
        ours = self.vgg(as_greys(estimate * mask), self.layers)
        theirs = self.vgg(as_greys(truth * mask), self.layers)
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


def as_greys(images: Tensor) -> Tensor:
    """`(B, C, H, W)` as `(B C, 1, H, W)`: VGG sees each channel as a grey image."""
    return images.flatten(0, 1)[:, None]


def at_least_fp32(tensor: Tensor) -> torch.dtype:
    return torch.promote_types(tensor.dtype, torch.float32)
