"""Adversarial terms. Each owns a discriminator, which learns from `own_loss` in the same step."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.models.unet import SLOPE, pad_to_multiple
from polrr.utils.errors import require

# The patch discriminator would leave nothing of a smaller image. The other would halve a single
# pixel, whose weight gradient a CPU gets wrong in bf16.
SMALLEST_SIDE = 32
NORM_GROUPS = 32


def _large_enough(images: Tensor) -> Tensor:
    is_small = min(images.shape[-2:]) < SMALLEST_SIDE
    return pad_to_multiple(images, SMALLEST_SIDE) if is_small else images


def _cross_entropy(taken_as_real: Tensor, taken_as_fake: Tensor) -> Tensor:
    """-(log D(one) + log(1 - D(other))) / 2, from logits."""
    return (F.softplus(-taken_as_real).mean() + F.softplus(taken_as_fake).mean()) / 2


class PatchAdversarialLoss(nn.Module):
    """-log D(M, T), as in Zhang et al. 2018, where D judges each patch of T beside the mixture.

    D normalizes each image alone, which is batch normalization at the original's batch of 1.
    """

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        require(1 <= width <= 256, "width", width, "1 to 256")
        widths = [2, width, 2 * width, 4 * width, 8 * width]
        self.discriminator = nn.Sequential()
        for level, (inputs, outputs) in enumerate(pairwise(widths)):
            layer = nn.Conv2d(inputs, outputs, 4, 2 if level < 3 else 1, 1, bias=False)
            norm = nn.GroupNorm(outputs, outputs) if level else nn.Identity()
            self.discriminator.extend([layer, norm, nn.LeakyReLU(SLOPE)])
        self.discriminator.append(nn.Conv2d(widths[-1], 1, 4, 1, 1, bias=False))

    def forward(self, estimate: Tensor, truth: Tensor, mixed: Tensor, mask: Tensor) -> Tensor:
        return F.softplus(-self._logits(estimate, mixed, mask)).mean()

    def own_loss(self, estimate: Tensor, truth: Tensor, mixed: Tensor, mask: Tensor) -> Tensor:
        return _cross_entropy(*(self._logits(each, mixed, mask) for each in (truth, estimate)))

    def _logits(self, layer: Tensor, mixed: Tensor, mask: Tensor) -> Tensor:
        return self.discriminator(_large_enough(torch.cat([mixed, layer], dim=1) * mask)).float()


class RelativisticAdversarialLoss(nn.Module):
    """ERRNet's term: is T more real than the true T is on average, and the true T less so?"""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        require(width in range(4, 257, 4), "width", width, "a multiple of 4, up to 256")
        widths = [1, *(width * min(2 ** (level // 2), 8) for level in range(10))]
        self.discriminator = nn.Sequential()
        for level, (inputs, outputs) in enumerate(pairwise(widths)):
            layer = nn.Conv2d(inputs, outputs, 3, 1 + level % 2, 1)
            groups = NORM_GROUPS if width % (2 * NORM_GROUPS) == 0 else width // 2
            norm = nn.GroupNorm(groups, outputs) if level else nn.Identity()
            self.discriminator.extend([layer, norm, nn.LeakyReLU(SLOPE)])
        hidden, logit = nn.Conv2d(widths[-1], 16 * width, 1), nn.Conv2d(16 * width, 1, 1)
        self.discriminator.extend([nn.AdaptiveAvgPool2d(1), hidden, nn.LeakyReLU(SLOPE), logit])

    def forward(self, estimate: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
        return self.own_loss(truth, estimate, mask)

    def own_loss(self, estimate: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
        real, fake = (
            self.discriminator(_large_enough(x * mask)).float() for x in (truth, estimate)
        )
        return _cross_entropy(real - fake.mean(), fake - real.mean())
