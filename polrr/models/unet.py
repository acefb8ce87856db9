"""The paper's U-Net: leaky ReLU, no normalization."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.models.strips import in_strips
from polrr.models.upsampling import UpsampleConv
from polrr.utils.hardware import full_precision

SLOPE = 0.2
PAPER_DEPTH = 5
# An input that was never built: for each U-Net, what its 1x1 layer makes of it.
Projections = dict["UNet", Tensor]


def activate(x: Tensor) -> Tensor:
    return F.leaky_relu(x, SLOPE, inplace=True)


def pad_to_multiple(images: Tensor, multiple: int, mode: str = "replicate") -> Tensor:
    """Extend `(B, C, H, W)` at the bottom and right until both sides divide by `multiple`."""
    height, width = images.shape[-2:]
    extra = [(side + multiple - 1) // multiple * multiple - side for side in (width, height)]
    return F.pad(images, (0, extra[0], 0, extra[1]), mode)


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
        self.first.input_parts = 2  # type: ignore[assignment]  # For `grow`.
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
    """`depth` levels, each twice as wide as the one above. Sides must divide by `size_multiple`."""

    def __init__(
        self,
        inputs: int,
        width: int,
        outputs: int = 1,
        depth: int = PAPER_DEPTH,
        upsample: type[nn.Conv2d] = UpsampleConv,
    ) -> None:
        super().__init__()
        self.size_multiple = 2 ** (depth - 1)
        self.entry = nn.Conv2d(inputs, width, 1)
        self.stem = conv3x3(width, width)
        self.encoder = nn.ModuleList(Down(width * 2**level) for level in range(1, depth - 1))
        self.encoder.append(Down(width * self.size_multiple, dilations=(2, 4)))
        # Numbered as at the paper's depth, so that a level has one name at any depth.
        self.decoder = nn.ModuleDict()
        for level in reversed(range(depth - 1)):
            up = Up(width * 2**level, upsample, None if level else outputs)
            self.decoder[str(PAPER_DEPTH - 2 - level)] = up
        for module in self.modules():
            if isinstance(module, nn.Conv2d) and module.bias is not None:
                nn.init.xavier_uniform_(module.weight)
                nn.init.zeros_(module.bias)

    def forward(self, x: Tensor | Projections, more: Tensor | None = None) -> Tensor:
        """The input is `x` followed by `more`. The U-Net takes its projection out of `x`."""
        return self.decode(self.encode(x, more))

    def encode(self, x: Tensor | Projections, more: Tensor | None = None) -> list[Tensor]:
        """Each level's features, from the finest."""
        extra = [] if more is None else [more]
        levels = in_strips(self._first_level, [self._projected(x), *extra], reach=1)
        for down in self.encoder:
            levels.append(down(levels[-1]))
        return levels

    def decode(self, levels: list[Tensor]) -> Tensor:
        """Empties `levels`, so that each is freed once it has been used."""
        x = levels.pop()
        for up in self.decoder.values():
            x = up(x, levels.pop())
        return x

    def _projected(self, x: Tensor | Projections) -> Tensor:
        if isinstance(x, Tensor):
            return F.conv2d(x, self.entry.weight[:, : x.shape[1]], self.entry.bias)
        return x.pop(self)

    def _first_level(self, x: Tensor, more: Tensor | None = None) -> list[Tensor]:
        if more is not None:
            weights = self.entry.weight[:, -more.shape[1] :].to(x.dtype)
            for weight, channel in zip(weights.unbind(1), more.split(1, dim=1), strict=True):
                x = torch.addcmul(x, weight, channel.to(x.dtype))
        return [activate(self.stem(F.leaky_relu(x, SLOPE)))]
