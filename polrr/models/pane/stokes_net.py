"""The network of the checkpoints of format 1. It is kept so that they open, and does not change."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.models.pane import features as physics
from polrr.models.pane.unet import ContextUNet
from polrr.models.separation import Separation
from polrr.polarization.resizing import resize
from polrr.polarization.stokes import OVEREXPOSURE, mean_of_angles
from polrr.polarization.symmetry import SYMMETRIES
from polrr.utils.errors import require
from polrr.utils.hardware import full_precision

FEATURE_PARITY = (*physics.APPEARANCE_PARITY, 1, *3 * physics.EDGE_PARITY)
# The filter's terms are smooth I, Q and U, their finest detail, and a constant.
COEFFICIENT_PARITY = (1, 1, -1, 1, 1, -1, 1)
TYPICAL_COEFFICIENTS = (0.2, 0.6, 0.0, 0.1, 0.3, 0.0, 0.0)


class StokesNet(nn.Module):
    """R = a I + b Q + c U + d, and T = M - R, with maps of the coefficients inferred on a grid.

    The whole view is resized to `grid` points a side, whatever its size, so a full frame is the
    same problem as a training view and costs the network no more. Detail comes from the input.
    """

    def __init__(self, width: int = 32, grid: int = 64) -> None:
        super().__init__()
        require(grid in range(8, 513, 8), "model.grid", grid, "a multiple of 8, up to 512")
        require(4 <= width <= 256, "model.width", width, "4 to 256")
        self.grid = grid
        entry = nn.Sequential(
            nn.Conv2d(len(FEATURE_PARITY), 2 * width, 1), nn.SiLU(), nn.Conv2d(2 * width, width, 1)
        )
        self.unet = ContextUNet(entry, width, len(COEFFICIENT_PARITY))
        self.unet.head.bias.data = torch.tensor(TYPICAL_COEFFICIENTS)

    def forward(self, planes: Tensor) -> Separation:
        with full_precision(planes):
            means = planes.mean(dim=(2, 3))
            iqu = (physics.canonical_basis(means) @ planes.flatten(2)).unflatten(
                2, planes.shape[2:]
            )
            smooth, detail, _ = physics.aligned_bands(iqu)
            features = self._features(planes, smooth, detail)
        coefficients = physics.symmetrized(
            lambda x: self.unet(x)[0],
            [(features, FEATURE_PARITY)],
            COEFFICIENT_PARITY,
            SYMMETRIES[:1] if self.training else SYMMETRIES,
        )
        with full_precision(planes):
            scaled = coefficients * means.mean(1).view(-1, 1, 1, 1)
            *maps, reflection = (resize(each, planes.shape[2:]) for each in scaled.split(1, dim=1))
            for weight, term in zip(maps, smooth.split(1, 1) + detail.split(1, 1), strict=True):
                reflection = torch.addcmul(reflection, weight, term)
        mixed = mean_of_angles(planes)
        if self.training:
            # A hard limit would leave no gradient to bring a negative R back.
            reflection = F.leaky_relu(reflection, 0.1)
        else:
            reflection = reflection.clamp_min(0).minimum(mixed)
        return Separation(mixed - reflection, reflection)

    def _features(self, planes: Tensor, smooth: Tensor, detail: Tensor) -> Tensor:
        fine = resize(smooth, (2 * self.grid, 2 * self.grid))
        coarse = F.avg_pool2d(fine, 2)
        scales = [[4 * detail], physics.differences(fine), physics.differences(coarse)]
        evidence = [physics.edge_features(physics.edge_moments(x, self.grid)) for x in scales]
        # Clipping is judged against the brightest pixel, so that it does not depend on exposure.
        brightest = planes.amax(1, keepdim=True)
        clipped = brightest > OVEREXPOSURE * brightest.amax(dim=(2, 3), keepdim=True)
        clipped = resize(clipped.to(planes.dtype), coarse.shape[2:])
        return torch.cat([physics.appearance(coarse), clipped, *evidence], dim=1)
