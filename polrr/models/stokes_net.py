"""polrr's own model: a network that looks at a small copy of the view and designs a filter."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.errors import require
from polrr.hardware import full_precision
from polrr.models import stokes_features as physics
from polrr.models.context_unet import ContextUNet
from polrr.models.separation import Separation
from polrr.polarization.stokes import mean_of_angles
from polrr.polarization.symmetry import SYMMETRIES

FEATURE_PARITY = physics.APPEARANCE_PARITY + 3 * physics.EDGE_PARITY
# The filter's terms are smooth I, Q and U, their finest detail, and a constant.
COEFFICIENT_PARITY = (1, 1, -1, 1, 1, -1, 1)
TYPICAL_COEFFICIENTS = (0.2, 0.6, 0.0, 0.1, 0.3, 0.0, 0.0)


class StokesNet(nn.Module):
    """R = a I + b Q + c U + d, and T = M - R, with maps of the coefficients inferred on a grid.

    The whole view is resized to `grid` points a side, whatever its size, so a full frame is the
    same problem as a training view and costs the network no more. Detail comes from the input.
    """

    feature_parity: Tensor
    coefficient_parity: Tensor

    def __init__(self, width: int = 32, grid: int = 64) -> None:
        super().__init__()
        require(4 <= width <= 256, "model.width", width, "4 to 256")
        require(grid in range(8, 513, 8), "model.grid", grid, "a multiple of 8, up to 512")
        self.grid = grid
        self.unet = ContextUNet(len(FEATURE_PARITY), width, len(COEFFICIENT_PARITY))
        self.unet.head.bias.data = torch.tensor(TYPICAL_COEFFICIENTS)
        for name, parity in (("feature", FEATURE_PARITY), ("coefficient", COEFFICIENT_PARITY)):
            signs = torch.tensor(parity, dtype=torch.float32).view(-1, 1, 1)
            self.register_buffer(f"{name}_parity", signs, persistent=False)

    def forward(self, planes: Tensor) -> Separation:
        with full_precision(planes):
            iqu, exposure = physics.canonical_stokes(planes)
            smooth, detail = physics.aligned_bands(iqu)
            features = self._features(planes, smooth, detail)
        coefficients = self.unet(features) if self.training else self._symmetrized(features)
        with full_precision(planes):
            *maps, reflection = (
                F.interpolate(each, planes.shape[-2:], mode="bilinear")
                for each in (coefficients * exposure).split(1, dim=1)
            )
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
        fine = physics.resize(smooth, 2 * self.grid)
        coarse = F.avg_pool2d(fine, 2)
        scales = [[4 * detail], physics.differences(fine), physics.differences(coarse)]
        evidence = [physics.edge_evidence(changes, self.grid) for changes in scales]
        return torch.cat([physics.appearance(coarse, planes), *evidence], dim=1)

    def _symmetrized(self, features: Tensor) -> Tensor:
        """The mean over all flips and turns, so that turning the camera only turns the result."""
        mirrored = features * self.feature_parity
        views = [each.of_image(mirrored if each.mirror else features) for each in SYMMETRIES]
        outputs = self.unet(torch.cat(views)).unflatten(0, (len(SYMMETRIES), -1)).unbind()
        restored = [
            each.inverse().of_image(output * self.coefficient_parity if each.mirror else output)
            for each, output in zip(SYMMETRIES, outputs, strict=True)
        ]
        return torch.stack(restored).mean(0)
