"""Perceptual normalized cross-correlation (Eq. 7)."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.losses.perceptual import Layers, VGGLoss, as_greys, at_least_fp32
from polrr.losses.pixel import IMAGE_AXES
from polrr.models.vgg import VGG
from polrr.polarization.tone import gamma_encode
from polrr.utils.errors import require


class PNCCLoss(VGGLoss):
    """sum over l of beta_l |NCC(v_l(first), v_l(second))|: low when two layers share no content.

    Each channel of the linear images is masked, scaled to a peak of 1 (unless `normalize` is off)
    and gamma-coded. The result is averaged over `scales` halvings of the image.
    """

    def __init__(
        self,
        vgg: VGG,
        layers: Layers = ("conv2_2", "conv3_2", "conv4_2"),
        scales: int = 1,
        normalize: bool = True,
    ) -> None:
        super().__init__(vgg, layers)
        require(1 <= scales <= 5, "scales", scales, "1 to 5")
        self.scales = scales
        self.normalize = normalize

    def forward(self, first: Tensor, second: Tensor, mask: Tensor | float = 1) -> Tensor:
        images = [self._prepare(as_greys(image * mask)) for image in (first, second)]
        totals = []
        for scale in range(self.scales):
            if scale:
                images = [F.avg_pool2d(image, 2, ceil_mode=True) for image in images]
            ours, theirs = (self.vgg(image, self.layers) for image in images)
            correlations = {k: Correlation.apply(ours[k], theirs[k]).abs().mean() for k in ours}
            totals.append(self.weighted_sum(correlations))
        return torch.stack(totals).mean()

    def _prepare(self, image: Tensor) -> Tensor:
        if self.normalize:
            image = image / (image.abs().amax(IMAGE_AXES, keepdim=True) + 1e-6)
        return gamma_encode(image)


class Correlation(torch.autograd.Function):
    """Pearson's r between two `(B, C, H, W)` maps, over each sample's whole map; 0 if one is flat.

    The gradient is written out, as autograd's takes four times as many passes over the maps.
    """

    @staticmethod
    def forward(ctx: Any, first: Tensor, second: Tensor) -> Tensor:
        ctx.dtype = first.dtype
        a, b = (x.to(at_least_fp32(x), copy=True) for x in (first, second))
        for x in (a, b):
            x -= _mean(x)
        variance_a, variance_b = _mean(a * a), _mean(b * b)
        spread = (variance_a * variance_b + 1e-12).sqrt()
        correlation = _mean(a * b) / spread
        shrinks = [-correlation * variance / spread for variance in (variance_b, variance_a)]
        ctx.save_for_backward(a, b, *shrinks, spread * a[0].numel())
        return correlation.flatten()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        a, b, shrink_a, shrink_b, divisor = ctx.saved_tensors
        scale = gradient.view_as(divisor) / divisor
        return (
            b.addcmul(a, shrink_a).mul_(scale).to(ctx.dtype),
            a.addcmul(b, shrink_b).mul_(scale).to(ctx.dtype),
        )


def _mean(images: Tensor) -> Tensor:
    return images.mean(IMAGE_AXES, keepdim=True)
