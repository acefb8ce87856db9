"""The first layer of the single-image networks: a 1x1 convolution of VGG's hypercolumn."""

from torch import Tensor, nn
from torch.nn import functional as F

from polrr.models.vgg import BLOCK_WIDTHS, VGG
from polrr.utils.errors import require

LAYERS = ("conv1_2", "conv2_2", "conv3_2", "conv4_2", "conv5_2")


class HypercolumnEntry(nn.Module):
    """Mixing channels commutes with upsampling, so each layer is mixed at its own resolution.

    The features outnumber the image 1472 to 1. A `feature_scale` below 1 keeps them from drowning
    it at the high rates of a short run.
    """

    def __init__(self, vgg: VGG, width: int, feature_scale: float = 1.0) -> None:
        super().__init__()
        require(0 < feature_scale <= 1, "model.feature_scale", feature_scale, "above 0, up to 1")
        self.feature_scale = feature_scale
        self.vgg = vgg.up_to(LAYERS[-1])
        self.mix = nn.Conv2d(1 + sum(BLOCK_WIDTHS), width, 1)
        nn.init.uniform_(self.mix.weight.data[:, 0], -1, 1)

    def forward(self, image: Tensor) -> Tensor:
        own, *shares = self.mix.weight.split([1, *BLOCK_WIDTHS], dim=1)
        total = F.conv2d(image, own, self.mix.bias)
        for features, share in zip(self.vgg(image, LAYERS).values(), shares, strict=True):
            mixed = F.conv2d(features, self.feature_scale * share)
            total = F.interpolate(mixed, image.shape[-2:], mode="bilinear") + total
        return total
