"""Losses on the pixels themselves."""

from torch import Tensor, nn

from polrr.utils.errors import require

IMAGE_AXES = (1, 2, 3)


class PixelLoss(nn.Module):
    """mean |O (estimate - truth)|, the image term of the perceptual loss (Eq. 9)."""

    all_colours = True

    def forward(self, estimate: Tensor, truth: Tensor, mask: Tensor | float = 1) -> Tensor:
        return ((estimate - truth) * mask).abs().mean()


class MSELoss(nn.Module):
    """mean (O (estimate - truth))^2."""

    all_colours = True

    def forward(self, estimate: Tensor, truth: Tensor, mask: Tensor | float = 1) -> Tensor:
        return ((estimate - truth) * mask).square().mean()


class LogMSELoss(nn.Module):
    """The mean over images of log(MSE + floor mean(truth)^2): PSNR, as a loss.

    The floor stops it from rewarding ever smaller errors on the images that are already easy.
    """

    all_colours = True

    def __init__(self, floor: float = 0.002) -> None:
        super().__init__()
        require(floor >= 0, "floor", floor, "0 or more")
        self.floor = floor

    def forward(self, estimate: Tensor, truth: Tensor, mask: Tensor | float = 1) -> Tensor:
        error = self._power((estimate - truth) * mask)
        return (error + self.floor * truth.mean(IMAGE_AXES).square() + 1e-9).log().mean()

    def _power(self, error: Tensor) -> Tensor:
        return error.square().mean(IMAGE_AXES)


class DetailLoss(LogMSELoss):
    """The same, of the error's differences between neighbours: noise, blur and zippers.

    Beside an error in the level of T, those would count for next to nothing.
    """

    def _power(self, error: Tensor) -> Tensor:
        along_x, along_y = (error.diff(dim=axis).square().mean(IMAGE_AXES) for axis in (-1, -2))
        return along_x + along_y


class GradientLoss(nn.Module):
    """mean |d(O (estimate - truth))| along x, plus the same along y."""

    all_colours = True

    def forward(self, estimate: Tensor, truth: Tensor, mask: Tensor | float = 1) -> Tensor:
        error = (estimate - truth) * mask
        return error.diff(dim=-1).abs().mean() + error.diff(dim=-2).abs().mean()


class SobelLoss(nn.Module):
    """`GradientLoss` with Sobel's unnormalized 3x3 kernels in place of the differences."""

    all_colours = True

    def forward(self, estimate: Tensor, truth: Tensor, mask: Tensor | float = 1) -> Tensor:
        error = (estimate - truth) * mask
        return _sobel(error).abs().mean() + _sobel(error.mT).abs().mean()


def _sobel(image: Tensor) -> Tensor:
    slope = image[..., 2:] - image[..., :-2]
    return slope[..., :-2, :] + 2 * slope[..., 1:-1, :] + slope[..., 2:, :]
