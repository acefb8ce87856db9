"""ReflectNet, of Wieschollek et al. 2018, which sees three of the four angles."""

from itertools import cycle

import torch
from torch import Tensor, nn

from polrr.models.separation import Separation
from polrr.models.unet import conv3x3, pad_to_multiple
from polrr.utils.errors import require
from polrr.utils.hardware import full_precision

INPUTS = 5
# It halves an image three times, and instance normalization needs more than one pixel.
SIZE_MULTIPLE = 16


def canonical_images(planes: Tensor) -> Tensor:
    """Is and Ip, `(B, 2, H, W)`: the brightest and the darkest polarizer, the one nearer 0° first.

    This is (I0 + I90) / 2 ± (I0 - I90) / (2 cos 2d), without its 0 / 0 at d = 45°.
    """
    i0, i45, i90 = planes[:, :3].split(1, dim=1)
    mean, q = (i0 + i90) / 2, (i0 - i90) / 2
    swing = torch.hypot(q, i45 - mean)
    swing = swing.where(q >= 0, -swing)
    return torch.cat([mean + swing, mean - swing], dim=1).clamp(0, 1)


def _activation(channels: int) -> nn.Sequential:
    return nn.Sequential(nn.GroupNorm(channels, channels), nn.ReLU(True))


def _layer(inputs: int, outputs: int, kernel: int = 3) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, 1, kernel // 2), *_activation(outputs))


class Block(nn.Module):
    """An opening layer and two more. A 1x1 layer mixes their result with the opening's own."""

    def __init__(self, opening: nn.Conv2d | nn.ConvTranspose2d, skip_width: int = 0) -> None:
        super().__init__()
        width = opening.out_channels
        self.opening = opening
        self.activation = _activation(width)
        self.body = nn.Sequential(_layer(width + skip_width, width), _layer(width, width))
        self.mix = _layer(2 * width, width, 1)

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        opened = self.opening(x)
        if skip is None:
            x = self.activation(opened)
        else:  # At stride 1, a 4x4 transposed convolution gives one more row and column.
            opened = opened[..., : skip.shape[2], : skip.shape[3]]
            x = torch.cat([self.activation(opened), skip], dim=1)
        return self.mix(torch.cat([self.body(x), opened], dim=1))


class ReflectNet(nn.Module):
    """Each layer is a blend, pixel by pixel, of a canonical image and the network's own."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        require(width in range(4, 257, 2), "model.width", width, "an even number from 4 to 256")
        downs = [15 * width // 32, *(width * factor for factor in (1, 1, 2, 2, 4, 4))]
        ups = [downs[-1], 2 * width, 2 * width, width, width, width // 2]
        self.stem = _layer(INPUTS, downs[0])
        self.down = nn.ModuleList(
            Block(nn.Conv2d(a, b, 3, stride, 1))
            for a, b, stride in zip(downs, downs[1:], cycle([2, 1]))
        )
        self.up = nn.ModuleList(
            Block(nn.ConvTranspose2d(a, b, 4, stride, 1), skip)
            for a, b, stride, skip in zip(ups, ups[1:], cycle([2, 1]), downs[-3::-1])
        )
        self.before_input = _layer(ups[-1], ups[-1])
        self.after_input = _layer(ups[-1] + INPUTS, ups[-1])
        self.head = conv3x3(ups[-1], 4)

    def forward(self, planes: Tensor) -> Separation:
        height, width = planes.shape[-2:]
        padded = pad_to_multiple(planes, SIZE_MULTIPLE)
        canonical = canonical_images(padded)
        inputs = 2 * torch.cat([canonical, padded[:, :3]], dim=1) - 1
        x = self.stem(inputs)
        skips = [x] + [x := block(x) for block in self.down]
        for block, skip in zip(self.up, skips[-3::-1], strict=True):
            x = block(x, skip)
        x = self.after_input(torch.cat([self.before_input(x), inputs], dim=1))
        with full_precision(x):
            own, share = self.head(x.float()).split(2, dim=1)
        layers = canonical.lerp((own.tanh() + 1) / 2, share.sigmoid())
        reflection, transmission = layers[..., :height, :width].split(1, dim=1)
        return Separation(transmission, reflection)
