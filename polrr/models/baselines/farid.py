"""Farid and Adelson 1999: independent components of two polarizer images."""

import math

import torch
from torch import Tensor, nn

from polrr.models.separation import Separation, separate_each


class Farid(nn.Module):
    """Assumes independent, non-Gaussian layers, mixed alike over the whole view."""

    def forward(self, planes: Tensor) -> Separation:
        return separate_each(planes, _reflection)


def _reflection(planes: Tensor) -> Tensor:
    pairs = planes.flatten(1).unflatten(0, (2, 2)).transpose(0, 1)
    images = pairs[(pairs[:, 0] - pairs[:, 1]).square().mean(1).argmax()]
    centred = images - images.mean(1, keepdim=True)

    decorrelate = _rotation(-_moment_angle(centred, 2) / 2)
    whiten = decorrelate / ((decorrelate @ centred).std(1, keepdim=True) + 1e-9)
    angle = -_moment_angle(whiten @ centred, 4) / 4
    candidates = [_rotation(angle + extra) @ whiten for extra in (0, math.pi / 4)]
    unmix = max(candidates, key=lambda each: _excess_kurtosis(each @ centred))

    # Column k of the inverse is how much of component k each of the two images holds.
    shares = torch.linalg.pinv(unmix.cpu().double()).to(unmix)
    degree = (shares[0] - shares[1]).abs() / (shares.sum(0).abs() + 1e-12)
    polarized = degree.argmax()
    return (shares[:, polarized].mean() * unmix[polarized] @ images).view(planes.shape[1:])


def _moment_angle(points: Tensor, order: int) -> float:
    """arg(sum z^order), for the complex numbers z whose parts are the two rows."""
    radius, angle = torch.hypot(points[0], points[1]) ** order, torch.atan2(points[1], points[0])
    return math.atan2(
        (radius * (order * angle).sin()).sum(), (radius * (order * angle).cos()).sum()
    )


def _excess_kurtosis(components: Tensor) -> float:
    return float((components.square().square().mean(1) - 3).abs().sum())


def _rotation(angle: float) -> Tensor:
    return torch.tensor([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
