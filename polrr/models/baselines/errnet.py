"""ERRNet, of Wei et al. 2019."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.models.baselines.hypercolumn import HypercolumnEntry
from polrr.models.separation import Separation
from polrr.models.unet import activate, conv3x3, pad_to_multiple
from polrr.models.vgg import VGG
from polrr.polarization.stokes import mean_of_angles
from polrr.polarization.tone import gamma_decode, gamma_encode
from polrr.utils.errors import require
from polrr.utils.hardware import full_precision

POOL_SIZES = (4, 8, 16, 32)
REDUCTION = 8
RESIDUAL_SCALE = 0.1


class ExcitedResidual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        squeezed = max(1, width // REDUCTION)
        self.body = nn.Sequential(conv3x3(width, width), nn.ReLU(True), conv3x3(width, width))
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(width, squeezed, 1),
            nn.ReLU(True),
            nn.Conv2d(squeezed, width, 1),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        change = self.body(x)
        return torch.addcmul(x, change, self.gate(change), value=RESIDUAL_SCALE)


class PyramidPooling(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        share = width // len(POOL_SIZES)
        self.levels = nn.ModuleList(nn.Conv2d(width, share, 1, bias=False) for _ in POOL_SIZES)
        self.merge = nn.Conv2d(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        pooled = [
            F.interpolate(activate(level(F.avg_pool2d(x, size, ceil_mode=True))), x.shape[-2:])
            for size, level in zip(POOL_SIZES, self.levels, strict=True)
        ]
        return activate(self.merge(torch.cat([*pooled, x], dim=1)))


class ERRNet(nn.Module):
    """A residual network on the hypercolumn of the gamma-coded intensity. It gives T alone."""

    polarized = False

    def __init__(
        self, vgg: VGG, width: int = 256, blocks: int = 13, feature_scale: float = 1.0
    ) -> None:
        super().__init__()
        require(width in range(4, 513, 4), "model.width", width, "a multiple of 4, up to 512")
        require(0 <= blocks <= 64, "model.blocks", blocks, "0 to 64")

        def activated(*layers: nn.Module) -> list[nn.Module]:
            return [module for layer in layers for module in (layer, nn.ReLU(True))]

        halve, double = nn.Conv2d(width, width, 3, 2, 1), nn.ConvTranspose2d(width, width, 4, 2, 1)
        self.body = nn.Sequential(
            *activated(HypercolumnEntry(vgg, width, feature_scale), conv3x3(width, width), halve),
            *(ExcitedResidual(width) for _ in range(blocks)),
            *activated(double, conv3x3(width, width)),
            PyramidPooling(width),
        )
        self.head = nn.Conv2d(width, 1, 1)
        # Start mid-range, since gamma decoding passes no gradient at 0.
        nn.init.constant_(self.head.get_parameter("bias"), 0.4)

    def forward(self, planes: Tensor) -> Separation:
        height, width = planes.shape[-2:]
        hidden = self.body(gamma_encode(pad_to_multiple(mean_of_angles(planes), 2)))
        with full_precision(planes):
            return Separation(gamma_decode(self.head(hidden.float()))[..., :height, :width])
