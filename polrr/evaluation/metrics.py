"""PSNR and SSIM of one `(C, 1, H, W)` image, in linear light from 0 to 1."""

from torch import Tensor

SSIM_WINDOW = 7
# An exact match would score infinity, which no mean or JSON file can hold.
HIGHEST_PSNR = 100.0


def psnr(estimate: Tensor, truth: Tensor) -> float:
    """-10 log10(MSE), for range 1."""
    error = (estimate - truth).square().mean()
    return float((-10 * error.log10()).clamp_max(HIGHEST_PSNR))


def ssim(estimate: Tensor, truth: Tensor, data_range: float = 1) -> float:
    """scikit-image's default: a 7x7 uniform window, sample covariance, and no border."""
    c1, c2 = (0.01 * data_range) ** 2, (0.03 * data_range) ** 2
    unbiased = SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
    mean_x, mean_y = _window_mean(estimate), _window_mean(truth)
    product, squares = mean_x * mean_y, mean_x * mean_x + mean_y * mean_y
    covariance = unbiased * (_window_mean(estimate * truth) - product)
    variances = unbiased * (_window_mean(estimate * estimate + truth * truth) - squares)
    similarity = (2 * product + c1) * (2 * covariance + c2) / ((squares + c1) * (variances + c2))
    return float(similarity.mean())


def _window_mean(image: Tensor) -> Tensor:
    for axis in (-2, -1):
        length = image.shape[axis] - SSIM_WINDOW + 1
        total = image.narrow(axis, 0, length).clone()
        for offset in range(1, SSIM_WINDOW):
            total += image.narrow(axis, offset, length)
        image = total
    return image / SSIM_WINDOW**2
