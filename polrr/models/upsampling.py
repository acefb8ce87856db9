"""A 3x3 convolution after 2x bilinear upsampling, in a quarter of the operations."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Below this many pixels a side, mending the border costs more than the interior saves.
SMALLEST_SIDE = 32


class UpsampleConv(nn.Conv2d):
    """Bilinear upsampling inserts zeros and then blurs, and convolutions commute.

    So the 3x3 kernel can go first, as a transposed convolution that skips the zeros, and the
    blur after it. The two orders pad differently, so the outer two pixels are computed directly.
    """

    blur: Tensor

    def __init__(self, inputs: int, outputs: int, kernel_size: int, padding: int) -> None:
        super().__init__(inputs, outputs, kernel_size, padding=padding)
        taps = torch.tensor([1, 3, 3, 1]) / 4
        self.register_buffer("blur", torch.outer(taps, taps).repeat(outputs, 1, 1, 1), False)

    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_exporting() or min(x.shape[-2:]) < SMALLEST_SIDE:
            return super().forward(_upsample(x))
        kernel = self.weight.flip(2, 3).transpose(0, 1)
        spread = F.conv_transpose2d(x, kernel, stride=2)
        result = F.conv2d(spread, self.blur, padding=1, groups=self.out_channels)
        # Added apart: given a bias, either convolution takes a path 30 times slower on a CPU.
        result += self.get_parameter("bias").to(result.dtype).view(-1, 1, 1)
        for axis in (2, 3):
            border = super().forward(_ends(_upsample(_ends(x, axis, 2)), axis, 3))
            for start in (0, -2):
                result.narrow(axis, start, 2).copy_(border.narrow(axis, start, 2))
        return result


def _upsample(x: Tensor) -> Tensor:
    return F.interpolate(x, scale_factor=2, mode="bilinear")


def _ends(x: Tensor, axis: int, count: int) -> Tensor:
    """The first and last `count` lines along `axis`."""
    first, _, last = x.split([count, x.shape[axis] - 2 * count, count], dim=axis)
    return torch.cat([first, last], dim=axis).contiguous(memory_format=torch.channels_last)
