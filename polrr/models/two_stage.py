"""The model of Lei et al.: f estimates R, and g estimates T from the same input and R."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.errors import require
from polrr.models.separation import Separation
from polrr.models.strips import in_strips
from polrr.models.unet import UNet, pad_to_multiple
from polrr.models.vgg import VGG
from polrr.polarization.stokes import mean_of_angles, polarization_channels
from polrr.polarization.tone import gamma_encode

POLARIZATION_CHANNELS = 8
VGG_LAYER, VGG_CHANNELS = "conv1_2", 64
# The eight channels, then VGG's features of the four angles and of their mean.
INPUT_PARTS = (POLARIZATION_CHANNELS, *[VGG_CHANNELS] * 5)


class TwoStage(nn.Module):
    def __init__(self, vgg: VGG, width: int = 32) -> None:
        super().__init__()
        require(1 <= width <= 256, "model.width", width, "1 to 256")
        self.vgg = vgg.up_to(VGG_LAYER)
        self.f = UNet(sum(INPUT_PARTS), width)
        self.g = UNet(sum(INPUT_PARTS) + 1, width)

    def forward(self, planes: Tensor) -> Separation:
        height, width = planes.shape[-2:]
        f_stem, g_entry = in_strips(self._f_stem, [pad_to_multiple(planes)], reach=3)
        reflection = self.f.after_stem(f_stem)
        del f_stem
        [g_stem] = in_strips(self._g_stem, [g_entry, reflection], reach=1)
        del g_entry
        transmission = self.g.after_stem(g_stem)
        return Separation(transmission[..., :height, :width], reflection[..., :height, :width])

    def _entries(self, planes: Tensor) -> Tensor:
        """The first layers of f and g at once, without ever building the hypercolumn.

        Both are 1x1, so each part of the input adds its own share to their output.
        """
        weight = torch.cat([self.f.entry.weight, self.g.entry.weight[:, :-1]]).flatten(1)
        bias = torch.cat([self.f.entry.get_parameter("bias"), self.g.entry.get_parameter("bias")])
        first, *others = weight.split(INPUT_PARTS, dim=1)
        total = F.linear(_pixel_rows(polarization_channels(planes)), first, bias)
        images = gamma_encode(torch.cat([planes, mean_of_angles(planes)], dim=1))
        for image, share in zip(images.split(1, dim=1), others, strict=True):
            features = self.vgg(image, [VGG_LAYER])[VGG_LAYER]
            total.addmm_(_pixel_rows(features), share.T.to(total.dtype))
        batch, _, height, width = planes.shape
        return total.view(batch, height, width, -1).permute(0, 3, 1, 2)

    def _f_stem(self, planes: Tensor) -> list[Tensor]:
        """Level 1 of f, and as much of g's first layer as does not need R."""
        f_entry, g_entry = self._entries(planes).chunk(2, dim=1)
        return [self.f.after_entry(f_entry), g_entry]

    def _g_stem(self, entry: Tensor, reflection: Tensor) -> list[Tensor]:
        weight = self.g.entry.weight[:, -1].to(entry.dtype)
        return [self.g.after_entry(torch.addcmul(entry, weight, reflection.to(entry.dtype)))]


def _pixel_rows(images: Tensor) -> Tensor:
    """`(B, C, H, W)` as `(BHW, C)`, which for a channels-last tensor moves nothing."""
    return images.permute(0, 2, 3, 1).flatten(0, 2)
