"""A method as polrr runs it: with its precision, and with any ablation of its input or output."""

import torch
from torch import Tensor, nn

from polrr.errors import UserError, require
from polrr.hardware import autocast, check_precision
from polrr.models.separation import Separation
from polrr.polarization.stokes import ANGLES, from_three_angles, mean_of_angles


def check_angles(angles: int) -> None:
    require(angles in (1, 3, 4), "angles", angles, "4, 3, or 1 for the intensity alone")


class Separator(nn.Module):
    """Maps `(B, 4, H, W)` linear angle planes, of any size, to a `Separation`.

    `angles=3` replaces I4 by I1 + I3 - I2, and `angles=1` gives every plane their mean. Unless
    `supervise_reflection`, R is only an inner activation, and is not reported outside training.
    """

    def __init__(
        self,
        network: nn.Module,
        angles: int = 4,
        supervise_reflection: bool = True,
        precision: str = "auto",
    ) -> None:
        super().__init__()
        check_angles(angles)
        check_precision(precision)
        self.network = channels_last(network)
        self.angles = angles
        self.supervise_reflection = supervise_reflection
        self.precision = precision

    def forward(self, planes: Tensor) -> Separation:
        if planes.ndim != 4 or planes.shape[1] != 4 or not planes.is_floating_point():
            raise UserError(
                f"Expected float angle planes of shape (B, 4, H, W), got {planes.dtype}"
                f" {tuple(planes.shape)}. polrr.read(path) makes them from a file."
            )
        planes = planes.float()
        if self.angles == 3:
            planes = from_three_angles(planes[:, :3], ANGLES[:3])
        elif self.angles == 1:
            planes = mean_of_angles(planes).expand_as(planes)
        # With nothing to differentiate, layers may take their faster path for inference.
        needs_gradient = planes.requires_grad or any(p.requires_grad for p in self.parameters())
        with (
            torch.set_grad_enabled(torch.is_grad_enabled() and needs_gradient),
            autocast(planes.device, self.precision),
        ):
            transmission, reflection = self.network(planes)
        if reflection is None or not (self.training or self.supervise_reflection):
            return Separation(transmission.float())
        return Separation(transmission.float(), reflection.float())


def channels_last(module: nn.Module) -> nn.Module:
    """The layout in which convolutions are fastest on CPUs and tensor cores alike."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
    return module
