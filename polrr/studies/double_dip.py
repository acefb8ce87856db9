"""DoubleDIP (Gandelsman et al. 2019): two untrained networks that together explain a mixture."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from tqdm import trange

from polrr.data.batch import Batch
from polrr.losses.objective import Objective
from polrr.models.separation import Separation
from polrr.models.separator import channels_last
from polrr.models.unet import SLOPE
from polrr.polarization.frames import Frames
from polrr.polarization.symmetry import SYMMETRIES
from polrr.polarization.tone import gamma_decode
from polrr.utils.errors import require

SMALLEST_SIDE = 32
NOISE_RANGE = 0.01
# The rate falls linearly to 0 over this last share of the steps.
DECAY_SHARE = 0.3
# The first layer's share of each of two mixtures, at the start. Equal ones would stay equal.
FIRST_SHARES = (0.6, 0.4)
# Two mixtures whose shares differ by less than about this count as one.
LEAST_DIFFERENCE = 0.02
# `imbalance` compares this many regions a side.
REGIONS = 3
PIXELS = (-2, -1)
NOISE_CHANNELS = 3
WIDTHS = (8, 16, 32, 64, 128)
# Only the deepest levels have a skip, so fine detail must come from the layers' own filters.
SKIPPED_LEVELS, SKIP_WIDTH = 2, 4


@dataclass
class FitSettings:
    steps: int
    lr: float
    seed: int
    # These two apply to a single mixture. `configs/decompose.yaml` explains them.
    balance: float
    flips_and_turns: bool

    def __post_init__(self) -> None:
        require(self.steps > 0, "steps", self.steps, "1 or more")
        require(self.lr > 0, "lr", self.lr, "more than 0")
        require(self.balance >= 0, "balance", self.balance, "0 or more")


def decompose(mixtures: Tensor, objective: Objective, settings: FitSettings) -> Tensor:
    """The layers `(2, C, H, W)` of one or two gamma-coded mixtures, `(N, C, H, W)`.

    One mixture is their sum. Each of two is 2 (a first + (1 - a) second), with an `a` of its own.
    `objective` keeps the layers apart. No loss can tell how they share a constant, so the networks
    draw only what varies, and the constants follow at the end.
    """
    torch.manual_seed(settings.seed)
    count, colours, height, width = mixtures.shape
    networks = nn.ModuleList(hourglass(colours, min(height, width)) for _ in range(2))
    channels_last(networks).to(mixtures.device)
    noises = (NOISE_RANGE * (torch.rand(2, 1, NOISE_CHANNELS, height, width) - 0.5)).to(mixtures)
    logits = mixtures.new_tensor(FIRST_SHARES if count == 2 else [0.5]).logit()
    logits.requires_grad_(count == 2)
    optimizer = torch.optim.Adam([*networks.parameters(), logits], settings.lr, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1, (1 - step / settings.steps) / DECAY_SHARE)
    )
    frames = Frames(gamma_decode(mixtures[:1, :, None]).expand(-1, -1, 4, -1, -1))
    batch = Batch(frames, {}, torch.ones_like(mixtures[:1]), ["the mixture"])
    level = mixtures.mean(0).mean(PIXELS, keepdim=True) / 2

    def draw(step: int) -> Tensor:
        turns = settings.flips_and_turns and count == 1 and step % 2
        symmetry = SYMMETRIES[step // 2 % len(SYMMETRIES) if turns else 0]
        pairs = zip(networks, symmetry.of_image(noises), strict=True)
        drawn = torch.cat([network(noise) for network, noise in pairs])
        return level + _varying(symmetry.inverse().of_image(drawn))

    def mixing() -> Tensor:
        return 2 * torch.stack([logits, -logits], dim=1).sigmoid()

    for step in trange(settings.steps, desc="Decomposing", disable=None):
        layers = draw(step)
        loss = F.l1_loss(_varying(_mixed(mixing(), layers)), _varying(mixtures))
        loss = loss + objective(Separation(*gamma_decode(layers).split(1)), batch)[0]
        if count == 1 and settings.balance:
            loss = loss + settings.balance * imbalance(layers)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()

    with torch.no_grad():  # The least change that makes the layers explain the mixtures.
        layers, unmixing = draw(0), torch.linalg.pinv(mixing().cpu(), rtol=LEAST_DIFFERENCE)
        return layers + _mixed(unmixing.to(layers), mixtures - _mixed(mixing(), layers))


def imbalance(layers: Tensor) -> Tensor:
    """0 if two layers have equally strong edges, and each has the same ones all over the image.

    Exclusion and PNCC are as content with one flat layer, or with layers that take turns from
    region to region, as with the true ones.
    """
    corner, right = layers[..., :-1, :-1], layers[..., :-1, 1:]
    below, opposite = layers[..., 1:, :-1], layers[..., 1:, 1:]
    edges = torch.cat([right - corner, below - corner, opposite - corner, below - right], dim=1)
    regions = _region_means(_region_means(edges.abs(), -1), -2)
    return _varying(regions).abs().mean() + regions.mean((1, 2, 3)).diff().abs().sum() / 2


def _region_means(images: Tensor, axis: int) -> Tensor:
    """Adaptive pooling along one axis. On MPS, torch's own takes only regions of one size."""
    side = images.shape[axis]
    bounds = ((i * side // REGIONS, math.ceil((i + 1) * side / REGIONS)) for i in range(REGIONS))
    return torch.stack([images.narrow(axis, a, b - a).mean(axis) for a, b in bounds], axis)


def _mixed(matrix: Tensor, images: Tensor) -> Tensor:
    return torch.tensordot(matrix, images, dims=1)


def _varying(images: Tensor) -> Tensor:
    return images - images.mean(PIXELS, keepdim=True)


def _norm(channels: int) -> nn.Module:
    return nn.BatchNorm2d(channels, track_running_stats=False)


def _layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Sequential:
    layer = nn.Conv2d(
        inputs, outputs, kernel, stride, kernel // 2, bias=False, padding_mode="replicate"
    )
    return nn.Sequential(layer, _norm(outputs), nn.LeakyReLU(SLOPE, inplace=True))


class Level(nn.Module):
    """Halves its input, passes it through the deeper levels, and doubles it again."""

    def __init__(self, inputs: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        width, deeper = widths[0], widths[1:]
        self.down = nn.Sequential(_layer(inputs, width, 5, 2), _layer(width, width, 5))
        self.inner = Level(width, deeper) if deeper else nn.Identity()
        self.skip = _layer(inputs, SKIP_WIDTH, 1) if len(widths) <= SKIPPED_LEVELS else None
        joined = (deeper[0] if deeper else width) + (SKIP_WIDTH if self.skip else 0)
        self.up = nn.Sequential(_norm(joined), _layer(joined, width, 5), _layer(width, width, 1))

    def forward(self, x: Tensor) -> Tensor:
        inner = F.interpolate(self.inner(self.down(x)), x.shape[-2:], mode="bilinear")
        return self.up(torch.cat([self.skip(x), inner], dim=1) if self.skip else inner)


def hourglass(colours: int, side: int) -> nn.Sequential:
    """Five levels, or as many as leave four pixels of `side`."""
    widths = WIDTHS[: (side // 4).bit_length() - 1]
    head = nn.Conv2d(widths[0], colours, 1)
    return nn.Sequential(Level(NOISE_CHANNELS, widths), head, nn.Sigmoid())
