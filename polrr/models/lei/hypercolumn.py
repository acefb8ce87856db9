"""The paper's input: polarization channels, and VGG's features of the images among them."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.models.strips import in_strips
from polrr.models.unet import Projections, UNet
from polrr.models.vgg import VGG
from polrr.polarization.stokes import polarization_channels
from polrr.polarization.tone import gamma_encode
from polrr.utils.errors import require

# In the order of `polarization_channels`.
CHANNELS = ("I1", "I2", "I3", "I4", "I", "rho", "phi", "O")
# Not among the paper's inputs: D13 is |I1 - I3|, and so on.
DIFFERENCES = {f"D{a}{b}": (f"I{a}", f"I{b}") for a, b in combinations("1234", 2)}
# The channels that VGG looks at, and what scales each to the range from 0 to 1.
IMAGE_SCALES = {"I1": 1, "I2": 1, "I3": 1, "I4": 1, "I": 0.5}
# The layers at the image's own resolution, each of which sees one more row either way.
LOCAL_LAYERS = ("conv1_1", "conv1_2")


class Hypercolumn:
    """The chosen `inputs`, then each image's `layers` in turn: 328 channels in the paper.

    It is never built. A U-Net starts with a 1x1 layer, to whose output each part of the input adds
    a share of its own, so only those sums are kept, and one pass of VGG serves every U-Net.
    """

    def __init__(self, vgg: VGG | None, inputs: Sequence[str], layers: Sequence[str]) -> None:
        names = [*CHANNELS, *DIFFERENCES]
        known = isinstance(inputs, list | tuple) and all(name in names for name in inputs)
        require(known and bool(inputs), "model.inputs", inputs, f"some of [{', '.join(names)}]")
        is_list = isinstance(layers, list | tuple)
        require(is_list, "model.layers", layers, "a list, such as [conv1_2, conv2_2] or []")
        self.inputs = [name for name in names if name in inputs]
        self.images = [name for name in self.inputs if name in IMAGE_SCALES] if layers else []
        self.vgg, self.widths = None, {}
        if layers:
            assert vgg is not None
            require(bool(self.images), "model.layers", layers, "[], as no input is an angle or I")
            vgg.check_layers(layers)
            self.widths = {name: vgg.width_of(name) for name in vgg.layers if name in layers}
            self.vgg = vgg.up_to(list(self.widths)[-1])
        self.parts = [len(self.inputs), *list(self.widths.values()) * len(self.images)]
        self.channels = sum(self.parts)

    def __call__(self, planes: Tensor, read_by: Sequence[UNet]) -> Projections:
        project = partial(self._project, read_by)
        if all(name in LOCAL_LAYERS for name in self.widths):
            sums = in_strips(project, [planes], reach=len(LOCAL_LAYERS))
        else:
            sums = project(planes)
        return dict(zip(read_by, sums, strict=True))

    def _project(self, unets: Sequence[UNet], planes: Tensor) -> list[Tensor]:
        weight = torch.cat([unet.entry.weight[:, : self.channels] for unet in unets]).flatten(1)
        bias = torch.cat([unet.entry.get_parameter("bias") for unet in unets])
        shares = iter(weight.split(self.parts, dim=1))
        channels = dict(zip(CHANNELS, polarization_channels(planes).split(1, dim=1), strict=True))
        for name, (first, second) in DIFFERENCES.items():
            if name in self.inputs:
                channels[name] = (channels[first] - channels[second]).abs()
        chosen = torch.cat([channels[name] for name in self.inputs], dim=1)
        total = F.linear(_pixel_rows(chosen), next(shares), bias)
        for name in self.images:
            assert self.vgg is not None
            image = gamma_encode(IMAGE_SCALES[name] * channels[name])
            for layer, features in self.vgg(image, self.widths).items():
                share = next(shares).to(total.dtype)
                if layer in LOCAL_LAYERS:
                    total.addmm_(_pixel_rows(features), share.T)
                else:  # Mixing channels commutes with upsampling, and is cheaper before it.
                    mixed = F.conv2d(features, share[..., None, None])
                    total += _pixel_rows(F.interpolate(mixed, image.shape[2:], mode="bilinear"))
        batch, _, height, width = planes.shape
        sums = total.view(batch, height, width, -1).permute(0, 3, 1, 2)
        return list(sums.split([unet.entry.out_channels for unet in unets], dim=1))


def _pixel_rows(images: Tensor) -> Tensor:
    """`(B, C, H, W)` as `(BHW, C)`, which for a channels-last tensor moves nothing."""
    return images.permute(0, 2, 3, 1).flatten(0, 2)
