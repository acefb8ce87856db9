"""Gamma coding, for networks trained on photographs and for pictures."""

from torch import Tensor

GAMMA = 2.2
# The darkest level that is coded as it is: under half a step of a 16-bit file.
DARKEST = 1e-6


def gamma_encode(linear: Tensor) -> Tensor:
    """x^(1/2.2), with x held above 1e-6 because the slope is infinite at 0."""
    return linear.clamp_min(DARKEST) ** (1 / GAMMA)


def gamma_decode(coded: Tensor) -> Tensor:
    """x^2.2, continued as an odd function so that a negative output keeps its gradient."""
    return coded * coded.abs() ** (GAMMA - 1)
