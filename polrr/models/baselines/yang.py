"""Yang et al. 2019: suppressing weak gradients by convex optimization."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import fft, ndimage
from torch import Tensor, nn

from polrr.models.separation import Separation
from polrr.polarization.stokes import mean_of_angles
from polrr.polarization.tone import gamma_decode, gamma_encode
from polrr.utils.errors import require

FIDELITY = 1e-8


class Yang(nn.Module):
    """Assumes that R is blurred, so that its gradients are all at most `threshold`.

    It uses no polarization, and works on the gamma-coded intensity.
    """

    def __init__(self, threshold: float = 0.033) -> None:
        super().__init__()
        require(threshold >= 0, "method.threshold", threshold, "0 or more")
        self.threshold = threshold

    def forward(self, planes: Tensor) -> Separation:
        # The solution divides by as little as 1e-8, which takes float64.
        images = gamma_encode(mean_of_angles(planes))[:, 0].cpu().double().numpy()
        solved = torch.from_numpy(np.stack([self._solve(image) for image in images]))
        return Separation(gamma_decode(solved[:, None].to(planes).clamp(0, 1)))

    def _solve(self, image: NDArray[np.float64]) -> NDArray[np.float64]:
        down, right = (
            np.diff(image, axis=0, append=image[-1:]),
            np.diff(image, append=image[:, -1:]),
        )
        strong = np.hypot(down, right) > self.threshold
        divergence = np.diff(down * strong, axis=0, prepend=0) + np.diff(right * strong, prepend=0)
        target = ndimage.laplace(divergence, mode="nearest") + FIDELITY * image
        rows, columns = (2 * np.cos(np.pi * np.arange(side) / side) for side in image.shape)
        laplacian = rows[:, None] + columns - 4
        return fft.idctn(fft.dctn(target) / (laplacian**2 + FIDELITY))
