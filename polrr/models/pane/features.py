"""The physics that the networks are given rather than left to learn.

Everything here is unchanged by exposure and camera roll, and only changes sign in a mirror.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.polarization.mosaic import binomial_blur
from polrr.polarization.resizing import resize
from polrr.polarization.stokes import stokes
from polrr.polarization.symmetry import SYMMETRIES, Symmetry
from polrr.utils.hardware import constant

# How each channel of `appearance` and of the edges changes in a mirror, which negates U.
APPEARANCE_PARITY = (1, 1, -1, 1, 1, -1, 1)
EDGE_PARITY = (1, 1, -1, 1, 1)
MOMENT_PARITY = (*EDGE_PARITY, -1)
MOMENTS = len(MOMENT_PARITY)
# A view is divided by its mean, or by this if it is darker.
BLACK = 1e-7
# Added to I, whose mean is 1, before dividing by it: darker pixels hold mostly noise.
DARK = 0.02
# Squared differences of I below this are noise, and stand for no polarization.
FLAT = 1e-5
# Features are scaled to a spread near 1. Past this, one highlight would drown the rest.
LARGEST_FEATURE = 8


def canonical_basis(means: Tensor) -> Tensor:
    """From the `(B, 4)` mean angles, `(B, 3, 4)` rows for I, Q and U with a mean of (1, q, 0)."""
    mean_i, mean_q, mean_u = stokes(means[..., None, None]).flatten(2).unbind(1)
    divisor = mean_i + 1e-12
    # The nudge gives an unpolarized image a direction, too.
    cos, sin = F.normalize(torch.cat([mean_q / divisor + 1e-7, mean_u / divisor], 1)).split(1, 1)
    to_i, to_q, to_u = stokes(torch.eye(4, device=means.device)[..., None, None]).flatten(1).T
    rows = [to_i.expand_as(means), cos * to_q + sin * to_u, cos * to_u - sin * to_q]
    return torch.stack(rows, dim=1) / divisor[..., None]


def aligned_bands(iqu: Tensor, valid: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """Split (I, Q, U) into a smooth band and the finest detail, free of false polarization.

    A mosaic samples its angles at different places, which adds a multiple of I's gradient to Q
    and U. That multiple is measured from the image, so it suits any layout, and stacks too. The
    third result is the `(B, 3, 2)` multiple that was added to undo it. Only the pixels that are
    `valid` are measured.
    """
    smooth = binomial_blur(iqu)
    detail = iqu - smooth
    smooth_slope, detail_slope = gradient(smooth[:, :1]), gradient(detail[:, :1])
    # The detail's gradient is blind to true polarization, which is in phase with I.
    instrument = (detail_slope if valid is None else detail_slope * valid).flatten(2)
    normal = instrument @ smooth_slope.flatten(2).mT
    xx, xy, yx, yy = normal.flatten(1).unbind(1)
    # A view without detail along one axis says nothing of that offset, which then stays 0.
    ridge = 1e-2 * (xx.abs() + yy.abs()) + 1e-3
    xx, yy = xx + ridge, yy + ridge
    inverse = torch.stack([yy, -xy, -yx, xx], dim=1) / (xx * yy - xy * yx).clamp_min(1e-6)[:, None]
    offsets = inverse.unflatten(1, (2, 2)) @ (instrument @ smooth[:, 1:].flatten(2).mT)
    correction = F.pad(-offsets.clamp(-1, 1).mT, (0, 0, 1, 0))
    return (
        torch.baddbmm(smooth.flatten(2), correction, smooth_slope.flatten(2)).view_as(iqu),
        torch.baddbmm(detail.flatten(2), correction, instrument).view_as(iqu),
        correction,
    )


def appearance(iqu: Tensor) -> Tensor:
    """Seven channels that describe each pixel alone: I, Q, U, log I, Q/I, U/I and the degree."""
    intensity = iqu[:, :1] + DARK
    relative = iqu[:, 1:] / intensity
    degree = (relative.square().sum(1, keepdim=True) + 1e-6).sqrt().sqrt()
    channels = [iqu[:, :1] - 1, 3 * iqu[:, 1:], intensity.log(), 3 * relative, 2 * degree - 1]
    return torch.cat(channels, dim=1).clamp(-LARGEST_FEATURE, LARGEST_FEATURE)


def edge_moments(changes: list[Tensor], side: int) -> Tensor:
    """The local means of II, IQ, IU, QQ, UU and QU, from `(B, 3, H, W)` differences."""
    products = [
        torch.cat([x * x[:, :1], x[:, 1:].square(), x[:, 1:2] * x[:, 2:]], dim=1) for x in changes
    ]
    return resize(sum(products[1:], products[0]), (side, side))


def edge_features(moments: Tensor) -> Tensor:
    """Five channels that say how Q and U change where I does.

    Across an edge of one layer alone, dQ/dI and dU/dI are that layer's own polarization. These
    local regressions therefore measure the glass.
    """
    energy = moments[:, :1] + FLAT
    ratios = moments[:, 1:5] / energy
    slopes, spreads = ratios[:, :2], (ratios[:, 2:] + 1e-6).sqrt()
    return torch.cat([log_energy(energy), 2 * slopes.clamp(-2, 2), 2 * spreads.clamp_max(2)], 1)


def log_energy(energy: Tensor) -> Tensor:
    return energy.log() / 3 + 2


def differences(images: Tensor) -> list[Tensor]:
    """Central differences of `(B, C, H, W)` along x and y."""
    padded = F.pad(images, (1, 1, 1, 1), mode="replicate")
    along_x = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    along_y = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    return [along_x, along_y]


def gradient(image: Tensor) -> Tensor:
    return torch.cat(differences(image), dim=1) / 2


def symmetrized(
    network: Callable[..., Tensor],
    inputs: Sequence[tuple[Tensor, Sequence[int]]],
    output_parity: Sequence[int],
    symmetries: Sequence[Symmetry] = SYMMETRIES,
) -> Tensor:
    """The network's mean over flips and turns. A parity is each channel's sign in a mirror."""

    def moved(x: Tensor, parity: Sequence[int], symmetry: Symmetry) -> Tensor:
        return symmetry.of_image(x * constant(parity, x).view(-1, 1, 1) if symmetry.mirror else x)

    views = [torch.cat([moved(*given, each) for each in symmetries]) for given in inputs]
    outputs = network(*views).unflatten(0, (len(symmetries), -1)).unbind()
    pairs = zip(outputs, symmetries, strict=True)
    return torch.stack([moved(x, output_parity, each.inverse()) for x, each in pairs]).mean(0)
