"""What a pane of glass does to polarized light."""

import torch
from torch import Tensor


def surface_amplitudes(cos_incidence: Tensor, index: Tensor | float) -> tuple[Tensor, Tensor]:
    """Fresnel's r_s and r_p from air into glass, signed so that they agree at normal incidence."""
    cos_refraction = (1 - (1 - cos_incidence**2) / index**2).sqrt()
    r_s = (cos_incidence - index * cos_refraction) / (cos_incidence + index * cos_refraction)
    r_p = (cos_refraction - index * cos_incidence) / (cos_refraction + index * cos_incidence)
    return r_s, r_p


def pane_reflectance(amplitude: Tensor, surfaces: Tensor | int = 2) -> Tensor:
    """n r / (1 + (n - 1) r), with r = amplitude^2: n surfaces and every bounce between them."""
    return surfaces * amplitude**2 / (1 + (surfaces - 1) * amplitude**2)


def rotation(angle: Tensor) -> Tensor:
    """The `(..., 3, 3)` Mueller matrix that adds `angle` to the angle of polarization."""
    cos, sin = (2 * angle).cos(), (2 * angle).sin()
    one, zero = torch.ones_like(cos), torch.zeros_like(cos)
    entries = [one, zero, zero, zero, cos, -sin, zero, sin, cos]
    return torch.stack(entries, dim=-1).unflatten(-1, (3, 3))


def pane_matrices(
    cos_incidence: Tensor, s_angle: Tensor, index: Tensor | float, surfaces: Tensor | int = 2
) -> tuple[Tensor, Tensor]:
    """The `(..., 3, 3)` Mueller matrices, on (I, Q, U), of a pane's reflection and transmission.

    `s_angle` is the direction in the image that is perpendicular to the plane of incidence.
    Water has one surface, a pane two, and double glazing four.
    """
    r_s, r_p = surface_amplitudes(cos_incidence, index)
    s, p = pane_reflectance(r_s, surfaces), pane_reflectance(r_p, surfaces)
    # Past Brewster's angle r_p changes sign, which mirrors U.
    reflection = _diattenuator(s, p, (r_s * r_p).sign())
    transmission = _diattenuator(1 - s, 1 - p, 1.0)
    turn = rotation(s_angle)
    return turn @ reflection @ turn.mT, turn @ transmission @ turn.mT


def _diattenuator(s: Tensor, p: Tensor, u_sign: Tensor | float) -> Tensor:
    mean, half_gap, zero = (s + p) / 2, (s - p) / 2, torch.zeros_like(s)
    entries = [mean, half_gap, zero, half_gap, mean, zero, zero, zero, u_sign * (s * p).sqrt()]
    return torch.stack(entries, dim=-1).unflatten(-1, (3, 3))
