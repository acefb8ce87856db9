"""Between a sensor's 2x2 mosaic and angle planes."""

import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.polarization.stokes import ANGLES
from polrr.utils.hardware import constant

# The angles of one tile in reading order, on Sony's IMX250MZR and IMX250MYR.
SONY_LAYOUT = (90, 45, 135, 0)
Layout = tuple[int, ...]


def split_tiles(images: Tensor) -> list[Tensor]:
    """Views `(..., H, W)` of the four pixels of the tiles of `(..., 2H, 2W)`, in reading order."""
    tiles = images.unflatten(-1, (-1, 2)).unflatten(-3, (-1, 2))
    return [pixels for row in tiles.unbind(-3) for pixels in row.unbind(-1)]


def split_mosaic(mosaic: Tensor, layout: Layout = SONY_LAYOUT) -> Tensor:
    """`(..., 2H, 2W)` to `(..., 4, H, W)`. An odd last row or column is dropped."""
    height, width = mosaic.shape[-2] // 2 * 2, mosaic.shape[-1] // 2 * 2
    sites = split_tiles(mosaic.narrow(-2, 0, height).narrow(-1, 0, width))
    return torch.stack([sites[layout.index(angle)] for angle in ANGLES], dim=-3)


def join_mosaic(planes: Tensor, layout: Layout = SONY_LAYOUT) -> Tensor:
    """`(..., 4, H, W)` to `(..., 2H, 2W)`: the inverse of `split_mosaic`."""
    *batch, _, height, width = planes.shape
    if torch.compiler.is_exporting():  # ONNX would scatter each plane, sample by sample.
        in_order = planes[..., [ANGLES.index(angle) for angle in layout], :, :]
        return F.pixel_shuffle(in_order, 2).squeeze(-3)
    mosaic = planes.new_empty(*batch, 2 * height, 2 * width)
    for angle, plane in zip(ANGLES, planes.unbind(-3), strict=True):
        y, x = divmod(layout.index(angle), 2)
        mosaic[..., y::2, x::2] = plane
    return mosaic


def by_colour(tiles: Tensor, bayer: str) -> Tensor:
    """`(B, 4 tiles, ...)` as `(B, 3, ...)`, with the two green tiles averaged."""
    red, green, blue = (tiles[:, bayer.index(colour)] for colour in "RGB")
    return torch.stack([red, (green + tiles[:, bayer.rindex("G")]) / 2, blue], dim=1)


def binomial_blur(images: Tensor) -> Tensor:
    """Filter `(B, C, H, W)` with [1, 2, 1] / 4 along both axes, repeating the border."""
    padded = F.pad(images, (1, 1, 1, 1), mode="replicate")
    rows = (padded[..., :-2, :] + padded[..., 2:, :]).add_(padded[..., 1:-1, :], alpha=2)
    return (rows[..., :-2] + rows[..., 2:]).add_(rows[..., 1:-1], alpha=2).div_(16)


def interpolate_samples(values: Tensor, known: Tensor) -> Tensor:
    """Fill `(B, C, H, W)` bilinearly from the sites of a period-2 pattern where `known` is 1."""
    return torch.lerp(binomial_blur(values * known) / binomial_blur(known), values, known)


def demosaic(mosaic: Tensor, layout: Layout = SONY_LAYOUT) -> Tensor:
    """Bilinear angle images at the mosaic's own resolution: `(B, 2H, 2W)` to `(B, 4, 2H, 2W)`."""
    height, width = mosaic.shape[-2:]
    sites = torch.eye(4, dtype=mosaic.dtype, device=mosaic.device)[..., None, None]
    sites = sites.expand(4, 4, height // 2, width // 2)
    return interpolate_samples(mosaic[:, None], join_mosaic(sites, layout)[None])


def debayer(planes: Tensor, pattern: str, colours: str = "RGB") -> Tensor:
    """Colour planes `(C, 4, H, W)` from `(4, H, W)` planes that each hold a Bayer `pattern`."""
    height, width = planes.shape[-2:]
    tiles = constant([[site == colour for site in pattern] for colour in colours], planes)
    known = tiles.view(-1, 1, 2, 2).tile((height + 1) // 2, (width + 1) // 2)
    return interpolate_samples(planes[None], known[..., :height, :width])
