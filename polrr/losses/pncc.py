"""Perceptual normalized cross-correlation (Eq. 7)."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.errors import require
from polrr.losses.perceptual import VGGLoss
from polrr.models.vgg import VGG
from polrr.polarization.tone import gamma_encode


class PNCCLoss(VGGLoss):
    """sum over l of beta_l |NCC(v_l(first), v_l(second))|: low when two layers share no content.

    Each linear `(B, 1, H, W)` image is masked, scaled to a peak of 1 (unless `normalize` is off)
    and gamma-coded. The result is averaged over `scales` halvings of the image.
    """

    def __init__(
        self, vgg: VGG, layers: Mapping[str, float], scales: int = 1, normalize: bool = True
    ) -> None:
        super().__init__(vgg, layers)
        require(1 <= scales <= 5, "scales", scales, "1 to 5")
        self.scales = scales
        self.normalize = normalize

    def forward(self, first: Tensor, second: Tensor, mask: Tensor | float = 1) -> Tensor:
        images = [self._prepare(image * mask) for image in (first, second)]
        totals = []
        for scale in range(self.scales):
            if scale:
                images = [F.avg_pool2d(image, 2, ceil_mode=True) for image in images]
            ours, theirs = (self.vgg(image, self.layers) for image in images)
            correlations = {
                name: correlation(ours[name], theirs[name]).abs().mean() for name in ours
            }
            totals.append(self.weighted_sum(correlations))
        return torch.stack(totals).mean()

    def _prepare(self, image: Tensor) -> Tensor:
        if self.normalize:
            image = image / (image.abs().amax(dim=(1, 2, 3), keepdim=True) + 1e-6)
        return gamma_encode(image)


def correlation(first: Tensor, second: Tensor) -> Tensor:
    """Pearson's r over each sample's whole `(C, H, W)`, and 0 if either is flat."""
    axes = (1, 2, 3)
    exact = torch.promote_types(first.dtype, torch.float32)
    first, second = (x.to(exact) for x in (first, second))
    first, second = (x - x.mean(axes, keepdim=True) for x in (first, second))
    variances = first.square().mean(axes) * second.square().mean(axes)
    return (first * second).mean(axes) / (variances + 1e-12).sqrt()
