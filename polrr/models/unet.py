"""The paper's U-Net: five levels, leaky ReLU, no normalization."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.hardware import full_precision
from polrr.models.strips import in_strips
from polrr.models.upsampling import UpsampleConv

SLOPE = 0.2
LEVELS = 5
SIZE_MULTIPLE = 2 ** (LEVELS - 1)


def activate(x: Tensor) -> Tensor:
    return F.leaky_relu(x, SLOPE, inplace=True)


def pad_to_multiple(images: Tensor, multiple: int = SIZE_MULTIPLE) -> Tensor:
    """Repeat the last row and column of `(B, C, H, W)` until both sides divide by `multiple`."""
    height, width = images.shape[-2:]
    extra = [(side + multiple - 1) // multiple * multiple - side for side in (width, height)]
    return F.pad(images, (0, extra[0], 0, extra[1]), mode="replicate")


def conv3x3(inputs: int, outputs: int, dilation: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation)


def _max_pool(x: Tensor) -> Tensor:
    if torch.is_grad_enabled():
        return F.max_pool2d(x, 2)
    # max_pool2d also records where each maximum was, which takes longer than finding it.
    rows = torch.maximum(x[:, :, ::2], x[:, :, 1::2])
    return torch.maximum(rows[..., ::2], rows[..., 1::2])


class Down(nn.Module):
    def __init__(self, channels: int, dilations: tuple[int, int] = (1, 1)) -> None:
        super().__init__()
        self.first = conv3x3(channels // 2, channels, dilations[0])
        self.second = conv3x3(channels, channels, dilations[1])

    def forward(self, x: Tensor) -> Tensor:
        return activate(self.second(activate(self.first(_max_pool(x)))))


class Up(nn.Module):
    """One decoder level. Given `outputs`, it is the last, and ends in fp32 with no activation."""

    def __init__(self, channels: int, upsample: type[nn.Conv2d], outputs: int | None) -> None:
        super().__init__()
        self.is_last = outputs is not None
        self.upsample = upsample(2 * channels, channels, 3, padding=1)
        self.first = conv3x3(2 * channels, channels)
        self.second = conv3x3(channels, outputs or channels)

    def forward(self, coarse: Tensor, skip: Tensor) -> Tensor:
        return in_strips(self._decode, [coarse, skip], reach=2)[0]

    def _decode(self, coarse: Tensor, skip: Tensor) -> list[Tensor]:
        x = activate(self.first(torch.cat([self.upsample(coarse), skip], dim=1)))
        if not self.is_last:
            return [activate(self.second(x))]
        with full_precision(x):
            return [self.second(x.to(self.second.weight.dtype))]


class UNet(nn.Module):
    """Sides must divide by `SIZE_MULTIPLE`."""

    def __init__(
        self, inputs: int, width: int, outputs: int = 1, upsample: type[nn.Conv2d] = UpsampleConv
    ) -> None:
        super().__init__()
        self.entry = nn.Conv2d(inputs, width, 1)
        self.stem = conv3x3(width, width)
        self.encoder = nn.ModuleList(
            [Down(2 * width), Down(4 * width), Down(8 * width), Down(16 * width, (2, 4))]
        )
        self.decoder = nn.ModuleList(
            Up(scale * width, upsample, outputs if scale == 1 else None) for scale in (8, 4, 2, 1)
        )
        for module in self.modules():
            if isinstance(module, nn.Conv2d) and module.bias is not None:
                nn.init.xavier_uniform_(module.weight)
                nn.init.zeros_(module.bias)

    def forward(self, x: Tensor) -> Tensor:
        return self.after_stem(self.after_entry(self.entry(x)))

    def after_entry(self, x: Tensor) -> Tensor:
        """Level 1, from the output of the 1x1 layer."""
        return activate(self.stem(F.leaky_relu(x, SLOPE)))

    def after_stem(self, x: Tensor) -> Tensor:
        skips = []
        for down in self.encoder:
            skips.append(x)
            x = down(x)
        for up in self.decoder:
            x = up(x, skips.pop())
        return x
