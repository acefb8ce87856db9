"""BDN, the bidirectional network of Yang, Gong, Liu and Shi 2018."""

import torch
from torch import Tensor, nn

from polrr.models.baselines import pix2pix
from polrr.models.separation import Separation
from polrr.utils.errors import require


def _unet(inputs: int, width: int, depth: int) -> nn.Sequential:
    widths = pix2pix.level_widths(width, depth)
    encoder = pix2pix.Encoder(inputs, widths, nn.BatchNorm2d)
    return nn.Sequential(encoder, pix2pix.Decoder(widths, nn.BatchNorm2d), nn.Tanh())


class BDN(nn.Module):
    """Three U-Nets on the gamma-coded intensity: a first T, then R from that, then T from R.

    The first has `depth` levels, and the others have two fewer.
    """

    polarized = False

    def __init__(self, width: int = 64, depth: int = 7) -> None:
        super().__init__()
        require(1 <= width <= 256, "model.width", width, "1 to 256")
        require(4 <= depth <= 8, "model.depth", depth, "4 to 8")
        self.depth = depth
        self.first = _unet(1, width, depth)
        self.reflection = _unet(2, width, depth - 2)
        self.transmission = _unet(2, width, depth - 2)

    def forward(self, planes: Tensor) -> Separation:
        mixed = pix2pix.encode_intensity(planes, self.depth)
        first = self.first(mixed)
        reflection = self.reflection(torch.cat([first, mixed], dim=1))
        transmission = self.transmission(torch.cat([reflection, mixed], dim=1))
        layers = (pix2pix.decode_layer(each, planes) for each in (transmission, reflection))
        return Separation(*layers, first_transmission=pix2pix.decode_layer(first, planes))
