"""Frozen VGG features of grey images."""

import copy
from collections.abc import Collection, Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.utils.errors import require

CONVOLUTIONS_PER_BLOCK = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}
BLOCK_WIDTHS = (64, 128, 256, 512, 512)
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class VGG(nn.Module):
    """The convolutions of VGG-16 or VGG-19, pooled by averaging as in the authors' code.

    The weights start as NaN, so that none can pass for trained ones: see `load_vgg`.
    """

    mean: Tensor
    std: Tensor

    def __init__(self, architecture: str) -> None:
        super().__init__()
        known = architecture in CONVOLUTIONS_PER_BLOCK
        require(known, "vgg.architecture", architecture, "vgg16 or vgg19")
        self.architecture = architecture
        self.layers = nn.ModuleDict()
        channels = 3
        blocks = zip(CONVOLUTIONS_PER_BLOCK[architecture], BLOCK_WIDTHS, strict=True)
        for block, (count, width) in enumerate(blocks, 1):
            for index in range(1, count + 1):
                layer = nn.Conv2d(channels, width, 3, padding=1, device="meta")
                # Views of one number: layers that are never loaded cost no memory.
                layer.weight = _placeholder(width, channels, 3, 3)
                layer.bias = _placeholder(width)
                self.layers[f"conv{block}_{index}"] = layer
                channels = width
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(3, 1, 1))

    def check_layers(self, names: Iterable[str]) -> None:
        for name in names:
            require(str(name) in self.layers, "layer", name, f"one of {', '.join(self.layers)}")

    def width_of(self, name: str) -> int:
        return len(self.layers[name].get_parameter("bias"))

    def up_to(self, last: str) -> VGG:
        """A copy of the layers as far as `last`: all that a model needs to carry."""
        names = list(self.layers)
        shorter = VGG(self.architecture)
        kept = names[: names.index(last) + 1]
        shorter.layers = nn.ModuleDict({name: copy.deepcopy(self.layers[name]) for name in kept})
        for parameter in shorter.parameters():
            parameter.data = parameter.data.contiguous()
        return shorter

    def forward(self, grey: Tensor, names: Collection[str]) -> dict[str, Tensor]:
        """The named layers' outputs, after ReLU, for `(B, 1, H, W)` images from 0 to 1."""
        x = ((grey - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        features: dict[str, Tensor] = {}
        for name, layer in self.layers.items():
            if len(features) == len(names):
                break
            if name.endswith("_1") and name != "conv1_1":
                x = F.avg_pool2d(x, 2, ceil_mode=True)
            x = layer(x).relu_()
            if name in names:
                features[name] = x
        return features


def _placeholder(*shape: int) -> nn.Parameter:
    return nn.Parameter(torch.tensor(torch.nan).expand(shape), requires_grad=False)
