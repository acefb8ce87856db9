"""The physics that the Stokes network is given rather than left to learn.

Everything here is unchanged by exposure and camera roll, and only changes sign in a mirror.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.polarization.mosaic import binomial_blur
from polrr.polarization.stokes import OVEREXPOSURE, stokes

# How each channel of `appearance` and of `edge_evidence` changes in a mirror, which negates U.
APPEARANCE_PARITY = (1, 1, -1, 1, 1, -1, 1, 1)
EDGE_PARITY = (1, 1, -1, 1, 1)


def resize(images: Tensor, side: int) -> Tensor:
    return F.interpolate(images, (side, side), mode="bilinear", antialias=True)


def canonical_stokes(planes: Tensor) -> tuple[Tensor, Tensor]:
    """(I, Q, U) scaled and turned to a mean of (1, q, 0), and the `(B, 1, 1, 1)` mean of M."""
    batch, _, height, width = planes.shape
    mean_i, mean_q, mean_u = stokes(planes.mean(dim=(2, 3), keepdim=True)).flatten(2).unbind(1)
    divisor = mean_i + 1e-12
    # The nudge gives an unpolarized image a direction, too.
    cos, sin = F.normalize(torch.cat([mean_q / divisor + 1e-7, mean_u / divisor], 1)).split(1, 1)
    to_i, to_q, to_u = stokes(torch.eye(4, device=planes.device)[..., None, None]).flatten(1).T
    rows = [to_i.expand(batch, 4), cos * to_q + sin * to_u, cos * to_u - sin * to_q]
    matrix = torch.stack(rows, dim=1) / divisor[..., None]
    return (matrix @ planes.flatten(2)).view(batch, 3, height, width), mean_i[..., None, None] / 2


def aligned_bands(iqu: Tensor) -> tuple[Tensor, Tensor]:
    """Split (I, Q, U) into a smooth band and the finest detail, free of false polarization.

    A mosaic samples its angles at different places, which adds a multiple of I's gradient to Q
    and U. That multiple is measured from the image, so it suits any layout, and stacks too.
    """
    smooth = binomial_blur(iqu)
    detail = iqu - smooth
    smooth_slope, detail_slope = _gradient(smooth[:, :1]), _gradient(detail[:, :1])
    # The detail's gradient is blind to true polarization, which is in phase with I.
    instrument = detail_slope.flatten(2)
    normal = instrument @ smooth_slope.flatten(2).mT
    xx, xy, yx, yy = normal.flatten(1).unbind(1)
    ridge = 1e-2 * (xx.abs() + yy.abs()) + 1e-3
    xx, yy = xx + ridge, yy + ridge
    inverse = torch.stack([yy, -xy, -yx, xx], dim=1) / (xx * yy - xy * yx).clamp_min(1e-6)[:, None]
    offsets = inverse.unflatten(1, (2, 2)) @ (instrument @ smooth[:, 1:].flatten(2).mT)
    correction = F.pad(-offsets.clamp(-1, 1).mT, (0, 0, 1, 0))
    return (
        torch.baddbmm(smooth.flatten(2), correction, smooth_slope.flatten(2)).view_as(iqu),
        torch.baddbmm(detail.flatten(2), correction, instrument).view_as(iqu),
    )


def appearance(iqu: Tensor, planes: Tensor) -> Tensor:
    """Eight channels, on the grid of `iqu`, that describe each pixel alone."""
    intensity = iqu[:, :1] + 0.02
    relative = iqu[:, 1:] / intensity
    degree = (relative.square().sum(1, keepdim=True) + 1e-6).sqrt().sqrt()
    # Clipping is judged against the brightest pixel, so that it does not depend on exposure.
    brightest = planes.amax(1, keepdim=True)
    clipped = brightest > OVEREXPOSURE * brightest.amax(dim=(2, 3), keepdim=True)
    clipped = resize(clipped.to(iqu.dtype), iqu.shape[-1])
    levels = [iqu[:, :1] - 1, 3 * iqu[:, 1:], intensity.log()]
    return torch.cat([*levels, 3 * relative, 2 * degree - 1, clipped], dim=1).clamp(-8, 8)


def edge_evidence(changes: list[Tensor], side: int) -> Tensor:
    """Five channels that say how Q and U change where I does, from `(B, 3, H, W)` differences.

    Across an edge of one layer alone, dQ/dI and dU/dI are that layer's own polarization. These
    local regressions are therefore votes for the state of the glass.
    """
    products = [
        torch.cat([change * change[:, :1], change[:, 1:].square()], 1) for change in changes
    ]
    moments = resize(sum(products[1:], products[0]), side)
    energy = moments[:, :1] + 1e-5
    ratios = moments[:, 1:] / energy
    slopes, spreads = ratios[:, :2], (ratios[:, 2:] + 1e-6).sqrt()
    return torch.cat([energy.log() / 3 + 2, 2 * slopes.clamp(-2, 2), 2 * spreads.clamp_max(2)], 1)


def differences(images: Tensor) -> list[Tensor]:
    """Central differences of `(B, C, H, W)` along x and y."""
    padded = F.pad(images, (1, 1, 1, 1), mode="replicate")
    along_x = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    along_y = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    return [along_x, along_y]


def _gradient(image: Tensor) -> Tensor:
    return torch.cat(differences(image), dim=1) / 2
