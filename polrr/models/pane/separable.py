"""Separable filters of one channel that are quick on a CPU too."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def block_width() -> int:
    """How many neighbours in a row are taken as the channels of one pixel, which needs no copy.

    A convolution of one channel would leave a processor's vectors empty. An exported graph is
    left to its runtime, since widths that are rounded up take minutes to trace.
    """
    return 1 if torch.compiler.is_exporting() else 8


class SeparableFilter:
    """Takes `(B, H, W)` in whole blocks, and leaves out `margin` on each side.

    The odd number of `taps` serves both axes. `margin` is a multiple of half a block.
    """

    def __init__(self, taps: Tensor, margin: int) -> None:
        self._block = block = block_width()
        self._unused_rows = margin - len(taps) // 2
        # Row i holds the taps, centred on pixel `margin + i` of the blocks that it spans.
        spare = block - 1 + self._unused_rows
        toeplitz = F.pad(taps, (spare, spare)).unfold(0, block + 2 * margin, 1).flip(0)
        self._along_rows = toeplitz.reshape(block, 1, -1, block).permute(0, 3, 1, 2)
        self._along_columns = taps.view(1, 1, -1, 1).repeat(block, 1, 1, 1)

    def __call__(self, images: Tensor) -> Tensor:
        images = images.narrow(1, self._unused_rows, images.shape[1] - 2 * self._unused_rows)
        x = images.unflatten(2, (-1, self._block)).permute(0, 3, 1, 2)
        x = F.conv2d(F.conv2d(x, self._along_columns, groups=self._block), self._along_rows)
        return x.permute(0, 2, 3, 1).flatten(2)


class LearnedBlur(nn.Module):
    """A symmetric blur of unit gain: `fixed`, convolved with taps that are learned.

    The fixed part has the zeros that keep the mosaic's own pattern out, whatever is learned.
    """

    fixed: Tensor

    def __init__(self, fixed: list[float], side_taps: list[float]) -> None:
        super().__init__()
        self.register_buffer("fixed", torch.tensor(fixed) / sum(fixed), persistent=False)
        self.side_taps = nn.Parameter(torch.tensor(side_taps))

    def forward(self, margin: int) -> SeparableFilter:
        centre = 1 - 2 * self.side_taps.sum(0, keepdim=True)
        learned = torch.cat([self.side_taps.flip(0), centre, self.side_taps])[None, None]
        taps = F.conv1d(learned, self.fixed[None, None], padding=len(self.fixed) - 1)
        return SeparableFilter(taps[0, 0], margin)
