"""From four angle planes to the quantities of the paper's Eq. 3-6."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from polrr.utils.hardware import constant

ANGLES = (0, 45, 90, 135)
OVEREXPOSURE = 0.98


def mean_of_angles(planes: Tensor) -> Tensor:
    """I/2, the unit of every layer that polrr predicts: `(..., 4, H, W)` to `(..., 1, H, W)`."""
    return planes.mean(dim=-3, keepdim=True)


def stokes(planes: Tensor) -> Tensor:
    """I = (I1 + I2 + I3 + I4) / 2 (Eq. 3), Q = I1 - I3, U = I2 - I4, as `(..., 3, H, W)`."""
    i0, i45, i90, i135 = planes.unbind(-3)
    return torch.stack([(i0 + i45 + i90 + i135) / 2, i0 - i90, i45 - i135], dim=-3)


def imbalance(planes: Tensor) -> Tensor:
    """I0 + I90 - I45 - I135, which no light explains: it is noise, aliasing or saturation."""
    i0, i45, i90, i135 = planes.split(1, dim=-3)
    return (i0 + i90) - (i45 + i135)


def analysers(angles: tuple[float, ...] = ANGLES) -> Tensor:
    """Malus' law (Eq. 2) as a matrix from (I, Q, U) to the light behind each polarizer."""
    return torch.tensor(_malus(angles), dtype=torch.float32)


def _malus(angles: tuple[float, ...]) -> NDArray[np.float64]:
    doubled = np.radians(2 * np.array(angles, float))
    return np.stack([np.ones_like(doubled), np.cos(doubled), np.sin(doubled)], 1).round(12) / 2


def degree_and_angle(stokes_vector: Tensor) -> tuple[Tensor, Tensor]:
    """rho in [0, 1] (Eq. 4) and phi in [-pi/2, pi/2] (Eq. 5), each `(..., 1, H, W)`.

    Both are 0 on a black pixel. Noise can push rho past 1, so it is clipped.
    """
    intensity, q, u = stokes_vector.split(1, dim=-3)
    rho = (q * q + u * u).sqrt() / intensity.clamp_min(1e-8)
    # On this line atan2 gives pi in PyTorch and -pi in ONNX, so it is left just behind.
    u = u.where((u != 0) | (q >= 0), 1e-20)
    return rho.clamp_max(1), torch.atan2(u, q) / 2


def exposure_mask(planes: Tensor) -> Tensor:
    """O (Eq. 6): 0 where any angle exceeds 0.98 and 1 elsewhere, as `(..., 1, H, W)`."""
    return (planes.amax(dim=-3, keepdim=True) <= OVEREXPOSURE).to(planes.dtype)


def polarization_channels(planes: Tensor) -> Tensor:
    """The paper's eight input channels I1..I4, I, rho, phi, O, as `(..., 8, H, W)`."""
    stokes_vector = stokes(planes)
    intensity = stokes_vector[..., :1, :, :]
    derived = [intensity, *degree_and_angle(stokes_vector), exposure_mask(planes)]
    return torch.cat([planes, *derived], dim=-3)


def from_angles(images: Tensor, angles: tuple[float, ...]) -> Tensor:
    """The four planes that fit `(..., N, H, W)` images best, by least squares on Malus' law.

    Three distinct angles determine them exactly, as in I4 = I1 + I3 - I2.
    """
    weights = (_malus(ANGLES) @ np.linalg.pinv(_malus(angles))).round(12)
    planes = constant(weights, images) @ images.flatten(-2)
    return planes.unflatten(-1, images.shape[-2:]).clamp(0, 1)
