"""A small residual U-Net in which every coarse level also sees the whole image."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.hardware import full_precision
from polrr.models.unet import conv3x3

HEADS = 8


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
    def __init__(self, channels: int, sees_all: bool) -> None:
        super().__init__()
        self.first, self.second = conv3x3(channels, channels), conv3x3(channels, channels)
        self.context = GlobalContext(channels) if sees_all else None
        self.second.weight.data *= 0.3

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.first(x)
        if self.context:
            hidden = self.context(x, hidden)
        return x + self.second(F.silu(hidden))


class ContextUNet(nn.Module):
    """Four levels, of 1, 1.5, 2 and 3 times `width` channels. Sides must divide by 8."""

    def __init__(self, inputs: int, width: int, outputs: int) -> None:
        super().__init__()
        widths = [width, *(math.ceil(scale * width / HEADS) * HEADS for scale in (1.5, 2, 3))]
        self.entry = nn.Sequential(
            nn.Conv2d(inputs, 2 * width, 1), nn.SiLU(), nn.Conv2d(2 * width, width, 1)
        )
        self.encoder = nn.ModuleList(Residual(each, each > width) for each in widths[:-1])
        self.down = nn.ModuleList(
            nn.Conv2d(fine, coarse, 2, 2) for fine, coarse in pairwise(widths)
        )
        self.middle = nn.Sequential(Residual(widths[-1], True), Residual(widths[-1], True))
        self.up = nn.ModuleList(nn.Conv2d(*pair, 1) for pair in pairwise(reversed(widths)))
        self.decoder = nn.ModuleList(Residual(each, each > width) for each in widths[-2::-1])
        self.head = nn.Linear(width, outputs)
        self.head.weight.data *= 0.1

    def forward(self, x: Tensor) -> Tensor:
        x = self.entry(x.contiguous(memory_format=torch.channels_last))
        skips = []
        for block, down in zip(self.encoder, self.down, strict=True):
            skips.append(block(x))
            x = down(skips[-1])
        x = self.middle(x)
        for up, block in zip(self.up, self.decoder, strict=True):
            x = block(skips.pop() + F.interpolate(up(x), scale_factor=2, mode="bilinear"))
        with full_precision(x):
            return self.head(x.permute(0, 2, 3, 1).float()).permute(0, 3, 1, 2).contiguous()
