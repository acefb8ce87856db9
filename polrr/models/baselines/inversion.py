"""Inverting Fresnel's equations at the angle of incidence that leaves the layers least alike."""

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from polrr.models.separation import Separation, separate_each
from polrr.polarization.fresnel import pane_reflectance, surface_amplitudes
from polrr.polarization.stokes import stokes
from polrr.utils.errors import require

INDEX = 1.5
# The sweep's histograms need no more pixels than this.
MOST_SAMPLES = 100_000


def sources(s: Tensor, p: Tensor, incidence: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """L_T and L_R, the unpolarized sources before the glass, and R in polrr's units.

    `s` and `p` are the light across and along the plane of incidence, which is in degrees.
    """
    r_s, r_p = map(pane_reflectance, surface_amplitudes(incidence.deg2rad().cos(), INDEX))
    behind = 2 * (r_s * p - r_p * s) / (r_s - r_p)
    front = 2 * ((1 - r_p) * s - (1 - r_s) * p) / (r_s - r_p)
    return behind, front, front * (r_s + r_p) / 4


class Schechner(nn.Module):
    """Schechner et al. 2000: one angle for the whole view. Assumes unpolarized sources."""

    def forward(self, planes: Tensor) -> Separation:
        return separate_each(planes, lambda each: sources(*_best_global_fit(each))[2])


class Kong(nn.Module):
    """Kong et al. 2014, simplified: an angle for each pixel.

    Their belief propagation and last refinement are replaced by smoothing the costs over
    `smoothing` times the image's side. Costs are evaluated once every `radius` pixels.
    """

    def __init__(self, radius: int = 5, smoothing: float = 0.05) -> None:
        super().__init__()
        require(radius > 0, "method.radius", radius, "1 or more")
        require(smoothing > 0, "method.smoothing", smoothing, "more than 0")
        self.radius = radius
        self.smoothing = smoothing

    def forward(self, planes: Tensor) -> Separation:
        return separate_each(planes, self._reflection)

    def _reflection(self, planes: Tensor) -> Tensor:
        s, p, _ = _best_global_fit(planes)
        side = min(2 * self.radius + 1, *s.shape)
        windows = [x.unfold(0, side, self.radius).unfold(1, side, self.radius) for x in (s, p)]
        grid = windows[0].shape[:2]
        patches = [each.reshape(-1, side * side) for each in windows]
        labels = torch.arange(5.0, 85.0)
        costs = []
        for label in labels:
            cost = _likeness(*sources(patches[0], patches[1], label)[:2], bins=8).view(grid)
            costs.append(cv2.GaussianBlur(cost.numpy(), (0, 0), self.smoothing * max(grid)))
        incidence = labels.numpy()[np.argmin(costs, axis=0)]
        smooth = cv2.GaussianBlur(incidence, (0, 0), self.smoothing * max(grid))
        return sources(s, p, torch.from_numpy(cv2.resize(smooth, s.shape[::-1])))[2]


def _best_global_fit(planes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The s and p images and the incidence. R is polarized along the mean, or across it."""
    intensity, q, u = stokes(planes)
    doubled = torch.atan2(u.mean(), q.mean())
    along_mean = q * doubled.cos() + u * doubled.sin()
    images = (intensity + along_mean) / 2, (intensity - along_mean) / 2
    angles = torch.arange(10.0, 80.0)
    fits = []
    for s, p in (images, images[::-1]):
        stride = s.numel() // MOST_SAMPLES + 1
        behind, front, _ = sources(s.flatten()[::stride], p.flatten()[::stride], angles[:, None])
        # Exchanging s and p also exchanges the layers, which is told by a source going negative.
        negative = ((behind < 0) | (front < 0)).float().mean(1)
        cost, best = (_likeness(behind, front, bins=32) + negative).min(0)
        fits.append((float(cost), (s, p, angles[best])))
    return min(fits, key=lambda fit: fit[0])[1]


def _likeness(first: Tensor, second: Tensor, bins: int) -> Tensor:
    """Mutual information over mean entropy, for each row of two `(N, samples)` tensors."""

    def binned(values: Tensor) -> Tensor:
        low, high = values.amin(1, keepdim=True), values.amax(1, keepdim=True)
        return ((values - low) * (bins / (high - low + 1e-12))).long().clamp_max(bins - 1)

    def entropy(shares: Tensor) -> Tensor:
        return -(shares * shares.clamp_min(1e-12).log()).flatten(1).sum(1)

    cells = binned(first) * bins + binned(second)
    joint = first.new_zeros(len(first), bins * bins)
    joint = joint.scatter_add_(1, cells, first.new_ones(1).expand_as(first)).view(-1, bins, bins)
    joint /= first.shape[1]
    marginals = entropy(joint.sum(1)) + entropy(joint.sum(2))
    return (marginals - entropy(joint)) / (marginals / 2 + 1e-9)
