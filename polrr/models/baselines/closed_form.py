"""Methods that look at one pixel at a time."""

from torch import Tensor, nn

from polrr.models.separation import Separation
from polrr.polarization.stokes import degree_and_angle, mean_of_angles, stokes


class Identity(nn.Module):
    """T = M."""

    def forward(self, planes: Tensor) -> Separation:
        return Separation(mean_of_angles(planes))


class MinAngle(nn.Module):
    """T is the darkest of the four angles: the best of four turns of a polarizing filter."""

    def forward(self, planes: Tensor) -> Separation:
        transmission = planes.amin(dim=1, keepdim=True)
        return Separation(transmission, mean_of_angles(planes) - transmission)


class Malus(nn.Module):
    """T = I (1 - rho) / 2, the least that any polarizer would pass.

    Exact when R is fully polarized and T is not at all.
    """

    def forward(self, planes: Tensor) -> Separation:
        mixed = mean_of_angles(planes)
        reflection = mixed * degree_and_angle(stokes(planes))[0]
        return Separation(mixed - reflection, reflection)
