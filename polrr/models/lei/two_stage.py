"""The model of Lei et al. (Fig. 5): f estimates R, and g estimates T from the same input and R."""

from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from polrr.models.lei.hypercolumn import CHANNELS, Hypercolumn
from polrr.models.separation import Separation
from polrr.models.unet import PAPER_DEPTH, UNet, pad_to_multiple
from polrr.models.vgg import VGG
from polrr.utils.errors import require


class TwoStage(nn.Module):
    """The defaults are the paper's. With `stages=1`, g alone gives both layers.

    `inputs` and `layers` choose the hypercolumn, and `depth` counts the levels of each U-Net.
    """

    def __init__(
        self,
        vgg: VGG | None,
        width: int = 32,
        inputs: Sequence[str] = CHANNELS,
        layers: Sequence[str] = ("conv1_2",),
        depth: int = PAPER_DEPTH,
        stages: int = 2,
    ) -> None:
        super().__init__()
        require(1 <= width <= 256, "model.width", width, "1 to 256")
        require(2 <= depth <= 7, "model.depth", depth, "2 to 7")
        require(stages in (1, 2), "model.stages", stages, "1 or 2")
        self.hypercolumn = Hypercolumn(vgg, inputs, layers)
        self.vgg = self.hypercolumn.vgg
        channels = self.hypercolumn.channels
        self.f = UNet(channels, width, depth=depth) if stages == 2 else None
        self.g = UNet(channels + stages - 1, width, outputs=3 - stages, depth=depth)

    def forward(self, planes: Tensor) -> Separation:
        padded = pad_to_multiple(planes, self.g.size_multiple)
        if self.f is None:
            x = self.hypercolumn(padded, read_by=[self.g])
            transmission, reflection = self.g(x).split(1, dim=1)
        else:
            x = self.hypercolumn(padded, read_by=[self.f, self.g])
            reflection = self.f(x)
            transmission = self.g(x, reflection)
        height, width = planes.shape[-2:]
        return Separation(transmission[..., :height, :width], reflection[..., :height, :width])

    @staticmethod
    def uses_vgg(layers: Sequence[str], **_: Any) -> bool:
        return bool(layers)
