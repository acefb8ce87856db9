"""The network of Zhang et al. 2018."""

import torch
from torch import Tensor, nn

from polrr.models.baselines.hypercolumn import HypercolumnEntry
from polrr.models.separation import Separation
from polrr.models.unet import activate, conv3x3
from polrr.models.vgg import VGG
from polrr.polarization.stokes import mean_of_angles
from polrr.polarization.tone import gamma_decode, gamma_encode
from polrr.utils.errors import require
from polrr.utils.hardware import full_precision

DILATIONS = (1, 2, 4, 8, 16, 32, 64, 1)


class AdaptiveNorm(nn.Module):
    """w0 x + w1 BN(x) and the activation, starting as (1, 0).

    The statistics are each image's own, which is batch normalization at the original's batch of 1.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.shares = nn.Parameter(torch.tensor([1.0, 0.0]))
        self.norm = nn.GroupNorm(channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        return activate(self.shares[0] * x + self.shares[1] * self.norm(x))


class Zhang(nn.Module):
    """Dilated convolutions on the hypercolumn of the gamma-coded intensity: no polarization."""

    polarized = False

    def __init__(self, vgg: VGG, width: int = 64, feature_scale: float = 1.0) -> None:
        super().__init__()
        require(1 <= width <= 512, "model.width", width, "1 to 512")
        self.body = nn.Sequential(HypercolumnEntry(vgg, width, feature_scale), AdaptiveNorm(width))
        for dilation in DILATIONS:
            layer = conv3x3(width, width, dilation)
            nn.init.dirac_(layer.weight)
            nn.init.zeros_(layer.get_parameter("bias"))
            self.body.extend([layer, AdaptiveNorm(width)])
        self.head = nn.Conv2d(width, 2, 1)
        # Start mid-range, since gamma decoding passes no gradient at 0.
        nn.init.constant_(self.head.get_parameter("bias"), 0.4)

    def forward(self, planes: Tensor) -> Separation:
        hidden = self.body(gamma_encode(mean_of_angles(planes)))
        with full_precision(planes):
            return Separation(*gamma_decode(self.head(hidden.float())).split(1, dim=1))
