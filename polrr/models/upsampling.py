from torch import Tensor, nn
from torch.nn import functional as F


class UpsampleConv(nn.Conv2d):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(F.interpolate(x, scale_factor=2, mode="bilinear"))
