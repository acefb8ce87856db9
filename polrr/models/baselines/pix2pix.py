"""The U-Net of pix2pix, from which BDN and Wen et al. are built. Images are from -1 to 1."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.models.unet import SLOPE, pad_to_multiple
from polrr.polarization.stokes import mean_of_angles
from polrr.polarization.tone import gamma_decode, gamma_encode
from polrr.utils.hardware import full_precision

Norm = Callable[[int], nn.Module]
INITIAL_STD = 0.02


def encode_intensity(planes: Tensor, depth: int) -> Tensor:
    """The gamma-coded mean of the angles, padded so that it can be halved `depth` times."""
    return 2 * gamma_encode(pad_to_multiple(mean_of_angles(planes), 2**depth)) - 1


def decode_layer(image: Tensor, planes: Tensor) -> Tensor:
    """Back to linear light, and to the size of `planes`."""
    height, width = planes.shape[-2:]
    return gamma_decode((image[..., :height, :width] + 1) / 2)


def level_widths(width: int, depth: int) -> list[int]:
    return [width * min(2**level, 8) for level in range(depth)]


def _resampling(kind: type[nn.Conv2d | nn.ConvTranspose2d], inputs: int, outputs: int) -> nn.Module:
    layer = kind(inputs, outputs, 4, stride=2, padding=1)
    nn.init.normal_(layer.weight, std=INITIAL_STD)
    nn.init.zeros_(layer.get_parameter("bias"))
    return layer


class Encoder(nn.Module):
    """Gives every level's features, from the finest. The first and the last are not normalized."""

    def __init__(self, inputs: int, widths: list[int], norm: Norm) -> None:
        super().__init__()
        self.levels = nn.ModuleList([_resampling(nn.Conv2d, inputs, widths[0])])
        for level, (fine, coarse) in enumerate(pairwise(widths), 2):
            ending = norm(coarse) if level < len(widths) else nn.Identity()
            halve = _resampling(nn.Conv2d, fine, coarse)
            self.levels.append(nn.Sequential(nn.LeakyReLU(SLOPE), halve, ending))

    def forward(self, x: Tensor) -> list[Tensor]:
        return [x := level(x) for level in self.levels]


class Decoder(nn.Module):
    """From an `Encoder`'s features to one channel, in fp32 and with no activation."""

    def __init__(self, widths: list[int], norm: Norm) -> None:
        super().__init__()
        inputs = [widths[-1], *(2 * width for width in widths[-2::-1])]
        self.levels = nn.ModuleList(
            nn.Sequential(nn.ReLU(), _resampling(nn.ConvTranspose2d, coarse, fine), norm(fine))
            for coarse, fine in zip(inputs[:-1], widths[-2::-1], strict=True)
        )
        self.head = _resampling(nn.ConvTranspose2d, inputs[-1], 1)

    def forward(self, features: list[Tensor]) -> Tensor:
        x, *skips = reversed(features)
        for level, skip in zip(self.levels, skips, strict=True):
            x = torch.cat([level(x), skip], dim=1)
        with full_precision(x):
            return self.head(F.relu(x).float())
