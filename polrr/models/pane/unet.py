"""A small residual U-Net in which every coarse level also sees the whole image."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.models.unet import conv3x3
from polrr.utils.hardware import full_precision

HEADS = 8
Hint = Callable[[Tensor], Tensor | float]


class GlobalContext(nn.Module):
    """A scale and shift for each channel, from means over the pixels that each head trusts.

    The glass is the same all over the view, but only a few edges tell what it does.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.trust = nn.Conv2d(channels, HEADS, 1)
        self.mix = nn.Sequential(
            nn.Linear(channels, channels), nn.SiLU(), nn.Linear(channels, 2 * channels)
        )

    def forward(self, x: Tensor, modulated: Tensor) -> Tensor:
        weights = self.trust(x).flatten(2).float().softmax(-1).to(x.dtype)
        means = (weights @ x.flatten(2).mT).unflatten(2, (HEADS, -1))
        # Each head keeps the mean of its own group of channels.
        own = (means * torch.eye(HEADS, device=x.device)[..., None]).sum(1).flatten(1)
        scale, shift = self.mix(own)[..., None, None].chunk(2, dim=1)
        return torch.addcmul(shift, modulated, 1 + scale)


class Residual(nn.Module):
    def __init__(self, channels: int, sees_all: bool, normalized: bool) -> None:
        super().__init__()
        self.normalized = normalized and sees_all
        self.first, self.second = conv3x3(channels, channels), conv3x3(channels, channels)
        self.context = GlobalContext(channels) if sees_all else None
        self.second.weight.data *= 0.3

    def forward(self, x: Tensor) -> Tensor:
        seen = normalized(x) if self.normalized else x
        hidden = self.first(seen)
        if self.context:
            hidden = self.context(seen, hidden)
        return x + self.second(F.silu(hidden))


class ContextUNet(nn.Module):
    """Four levels, of 1, 1.5, 2 and 3 times the `width` channels that `entry` gives.

    Sides must divide by 8. `normalized` keeps the context's products from growing without bound.
    """

    def __init__(
        self, entry: nn.Module, width: int, outputs: int, normalized: bool = False
    ) -> None:
        super().__init__()
        self.widths = widths = [
            width,
            *(math.ceil(scale * width / HEADS) * HEADS for scale in (1.5, 2, 3)),
        ]
        self.entry = entry
        self.encoder = nn.ModuleList(
            Residual(each, each > width, normalized) for each in widths[:-1]
        )
        self.down = nn.ModuleList(
            nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairwise(widths)
        )
        self.middle = nn.Sequential(*(Residual(widths[-1], True, normalized) for _ in range(2)))
        self.up = nn.ModuleList(nn.Conv2d(*pair, 1) for pair in pairwise(reversed(widths)))
        self.decoder = nn.ModuleList(
            Residual(each, each > width, normalized) for each in widths[-2::-1]
        )
        self.head = nn.Linear(width, outputs)
        self.head.weight.data *= 0.1

    def forward(
        self, x: Tensor, on_the_way_down: Hint = lambda _: 0, on_the_way_up: Hint = lambda _: 0
    ) -> tuple[Tensor, Tensor]:
        """The outputs, and the last hidden layer.

        The hints add to the third level from the first, and to the second from itself.
        """
        fine = self.encoder[0](self.entry(x))
        half = self.encoder[1](self.down[0](fine))
        quarter = self.encoder[2](self.down[1](half) + on_the_way_down(fine))
        x = self.middle(self.down[2](quarter))
        x = self.decoder[0](quarter + doubled(self.up[0](x)))
        x = half + doubled(self.up[1](x))
        x = self.decoder[1](x + on_the_way_up(x))
        x = self.decoder[2](fine + doubled(self.up[2](x)))
        with full_precision(x):
            return self.head(x.permute(0, 2, 3, 1).float()).permute(0, 3, 1, 2), x


def normalized(x: Tensor) -> Tensor:
    """With an RMS of 1 over the channels of each pixel."""
    return F.rms_norm(x.movedim(1, -1), x.shape[1:2]).movedim(-1, 1)


def doubled(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="bilinear")
