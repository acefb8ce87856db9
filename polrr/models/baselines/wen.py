"""The removal network of Wen et al. 2019, "Single Image Reflection Removal Beyond Linearity"."""

from torch import Tensor, nn

from polrr.models.baselines import pix2pix
from polrr.models.separation import Separation
from polrr.utils.errors import require


def _instance_norm(channels: int) -> nn.Module:
    return nn.GroupNorm(channels, channels, affine=False)


class Wen(nn.Module):
    """One encoder of the gamma-coded intensity, and a decoder each for T, R and a blending mask W.

    The output `blend`, (1 - W) T + W R in gamma-coded values, is its account of M.
    """

    polarized = False

    def __init__(self, width: int = 64, depth: int = 6) -> None:
        super().__init__()
        require(1 <= width <= 256, "model.width", width, "1 to 256")
        require(2 <= depth <= 8, "model.depth", depth, "2 to 8")
        self.depth = depth
        widths = pix2pix.level_widths(width, depth)
        self.encoder = pix2pix.Encoder(1, widths, _instance_norm)
        self.decoders = nn.ModuleList(pix2pix.Decoder(widths, _instance_norm) for _ in range(3))

    def forward(self, planes: Tensor) -> Separation:
        features = self.encoder(pix2pix.encode_intensity(planes, self.depth))
        transmission, reflection, mask = (decoder(features) for decoder in self.decoders)
        transmission, reflection = transmission.tanh(), reflection.tanh()
        blend = transmission.lerp(reflection, mask.sigmoid())
        layers = (pix2pix.decode_layer(each, planes) for each in (transmission, reflection))
        return Separation(*layers, blend=pix2pix.decode_layer(blend, planes))
