"""The authors' released network, with each way in which it differs from their paper."""

import torch
from torch import Tensor, nn

from polrr.models.separation import Separation
from polrr.models.strips import in_strips
from polrr.models.unet import UNet, conv3x3, pad_to_multiple
from polrr.polarization.stokes import OVEREXPOSURE, mean_of_angles, stokes
from polrr.polarization.tone import GAMMA
from polrr.utils.errors import require

INPUTS = 655
OUTPUTS = 5
EPSILON = 1e-4
CAFFE_MEAN = (123.68, 116.779, 103.939)


class TensorFlowUpsampleConv(nn.Conv2d):
    """TensorFlow 1's bilinear upsampling keeps each sample, and puts a midpoint after it."""

    def forward(self, x: Tensor) -> Tensor:
        for axis in (2, 3):
            following = torch.cat(
                [x.narrow(axis, 1, x.shape[axis] - 1), x.narrow(axis, -1, 1)], axis
            )
            x = torch.stack([x, (x + following) / 2], axis + 1).flatten(axis, axis + 1)
        return super().forward(x.contiguous(memory_format=torch.channels_last))


class Released(nn.Module):
    """Its weights, those of its Caffe VGG layers too, come from `convert`."""

    mean: Tensor

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        require(1 <= width <= 256, "model.width", width, "1 to 256")
        self.conv1_1 = conv3x3(3, 64).requires_grad_(False)
        self.conv1_2 = conv3x3(64, 64).requires_grad_(False)
        self.f = UNet(INPUTS, width, OUTPUTS, upsample=TensorFlowUpsampleConv)
        self.g = UNet(INPUTS + OUTPUTS, width, OUTPUTS, upsample=TensorFlowUpsampleConv)
        self.register_buffer("mean", torch.tensor(CAFFE_MEAN).view(3, 1, 1), persistent=False)

    def forward(self, planes: Tensor) -> Separation:
        height, width = planes.shape[-2:]
        padded = pad_to_multiple(planes, self.g.size_multiple)
        x = dict(zip((self.f, self.g), in_strips(self._entries, [padded], reach=2), strict=True))
        reflection = self.f(x)
        transmission = self.g(x, reflection)
        # The fifth output is I, and a layer is half of that.
        return Separation(*(x[:, 4:, :height, :width] / 2 for x in (transmission, reflection)))

    def _entries(self, planes: Tensor) -> list[Tensor]:
        """The first layers of f and g, less g's share of f's output."""
        parts = [_polarization_channels(planes)]
        for image in torch.cat([planes, mean_of_angles(planes)], dim=1).split(1, dim=1):
            first = self.conv1_1(255 * image ** (1 / GAMMA) - self.mean).relu()
            parts += [self.conv1_2(first).relu() / 255, first / 255, image]
        hypercolumn = torch.cat([part.to(first.dtype) for part in parts], dim=1)
        g_entry = nn.functional.conv2d(
            hypercolumn, self.g.entry.weight[:, :INPUTS], self.g.entry.bias
        )
        return [self.f.entry(hypercolumn), g_entry]


def _polarization_channels(planes: Tensor) -> Tensor:
    intensity, q, u = stokes(planes).split(1, dim=1)
    q = q.where(q != 0, EPSILON)
    angle = (u / q).atan() / 2
    rho = (q * q + u * u).sqrt() / (intensity + EPSILON)
    brightest = planes.amax(dim=1, keepdim=True)
    exposed = (brightest > EPSILON) & (brightest < OVEREXPOSURE)
    # They meant to split I by rho, and used the angle.
    split = [angle * intensity, intensity - angle * intensity]
    return torch.cat([planes, intensity, angle, rho, *split, exposed.to(planes.dtype)], dim=1)
