"""The feature term of the perceptual loss."""

from collections.abc import Mapping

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
        return self.weighted_sum({name: _mean_distance(ours[name], theirs[name]) for name in ours})


def _mean_distance(first: Tensor, second: Tensor) -> Tensor:
    # Summing in two steps keeps the total in fp32 without an fp32 copy of the feature map.
    sums = (first - second).abs().sum(dim=1)
    return sums.to(torch.promote_types(sums.dtype, torch.float32)).mean() / first.shape[1]
