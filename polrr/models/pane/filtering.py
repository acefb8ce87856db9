"""From a sensor's raw samples to a layer at its full resolution, by weights that vary slowly."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.models.pane.features import gradient
from polrr.models.pane.filter_maps import FilterMaps
from polrr.models.pane.saturation import SaturatedColumns, restore_saturated
from polrr.models.pane.separable import LearnedBlur, SeparableFilter, block_width
from polrr.models.pane.strips import RowInterpolation, by_strips, window
from polrr.polarization.frames import Frames
from polrr.polarization.mosaic import (
    Layout,
    binomial_blur,
    join_mosaic,
    split_mosaic,
    split_tiles,
)
from polrr.polarization.resizing import resampling_matrix
from polrr.polarization.stokes import ANGLES

# In training this share of an excess stays, or no gradient would bring T back within its limits.
LEAK = 0.1
# The blur and the widest kernel together reach this many periods of a mosaic.
MARGIN = 3
# Detail is shared between colours relative to their level, plus this much of the mean level.
DARK_COLOUR = 0.2


def filter_stack(frames: Frames, weights: FilterMaps, training: bool) -> Tensor:
    """`(B, C, H, W)` from images that have every angle at every pixel."""
    planes, grid = frames.planes(), weights.angles.shape[-1]
    batch, colours, _, height, width = planes.shape
    down, across = RowInterpolation(grid, height, 1, planes), resampling_matrix(grid, width, planes)
    maps = weights.angles / 4, weights.detail / 4, weights.fine, weights.offset, weights.clipping
    of_angles, of_detail, of_slopes, offset, clipping = (each @ across.T for each in maps)

    def strip(top: int, bottom: int) -> Tensor:
        rows, angles = down.between(top - 1, bottom + 1), window(planes, 3, top - 1, bottom + 1)
        mixed, layer = angles.mean(2), rows(offset)[:, :, 0]
        if saturated := SaturatedColumns(angles):
            restored, losses = restore_saturated(saturated.of(angles))
            angles = saturated.replace(angles.clone(), restored)
            layer = saturated.add(layer, (rows(saturated.of(clipping)) * losses).sum(2))
        detail = angles - binomial_blur(angles.flatten(0, 1)).view_as(angles)
        slopes = gradient(angles.mean(2).flatten(0, 1)[:, None]).unflatten(0, (batch, colours))
        for wide, terms in ((of_angles, angles), (of_detail, detail), (of_slopes, slopes)):
            for weight, term in zip(rows(wide).unbind(2), terms.unbind(2), strict=True):
                layer = layer.addcmul(weight, term)
        limited = layer.minimum(mixed).clamp_min(0)
        return (limited.lerp(layer, LEAK) if training else limited)[:, :, 1:-1]

    return by_strips(strip, (batch, colours, height, width), planes)


class MosaicFilter(nn.Module):
    """Weighing each site and then interpolating demosaics, denoises and separates in one step."""

    def __init__(self) -> None:
        super().__init__()
        self.across_angles = LearnedBlur([1, 2, 1], [-0.05, -0.03])
        self.across_colours = LearnedBlur([1, 2, 3, 4, 3, 2, 1], [0.05, -0.05, -0.15])
        self.own_detail = LearnedBlur([1], [0.15])
        self.lent_detail = LearnedBlur([1, 2, 1], [-0.2])

    def forward(self, frames: Frames, weights: FilterMaps) -> Tensor:
        """`(B, C, H, W)` at the sensor's size."""
        mosaic, (height, width) = frames.mosaic, frames.sensor_size
        # An exported graph's sizes are symbols, which cannot be keys.
        form = torch.compiler.is_exporting() or (height, width, frames.layout, frames.bayer)
        if form not in weights.prepared:
            weights.prepared[form] = self._prepare(frames, weights)
        shape = mosaic.shape[0], frames.colours, height, width
        return by_strips(partial(weights.prepared[form], mosaic), shape, mosaic)

    def _prepare(self, frames: Frames, weights: FilterMaps) -> Callable[[Tensor, int, int], Tensor]:
        """The function that filters rows of any mosaic of this form. A video reuses it."""
        layout, bayer, period, like = frames.layout, frames.bayer, frames.period, weights.angles
        assert layout
        (height, width), grid, margin = frames.sensor_size, like.shape[-1], MARGIN * period
        padded_width = width + 2 * margin + -(width + 2 * margin) % block_width()
        down = RowInterpolation(grid, (height + period - 1) // period, MARGIN, like)
        across = resampling_matrix(grid, (width + period - 1) // period, like)
        across = window(across, 0, -MARGIN, padded_width // period - MARGIN)
        widen = partial(_widened, across=across, layout=layout, bayer=bayer)
        of_sites, of_detail, of_fine, offset = map(widen, weights.maps[:4])
        clipping = torch.stack([widen(each, step=2) for each in weights.clipping.split(1, 2)], 3)
        blur_low = (self.across_colours if bayer else self.across_angles)(margin - period)
        blur_fine = (self.lent_detail if bayer else self.own_detail)(margin - period)
        masks = _colour_masks(bayer, padded_width, like.device) if bayer else None

        def strip(mosaic: Tensor, top: int, bottom: int) -> Tensor:
            first, last = top // period - MARGIN, (bottom + period - 1) // period + MARGIN
            x = window(mosaic, 1, first * period, last * period, period)
            x = window(x, 2, -margin, padded_width - margin, period)
            rows = down.between(first + 1, last - 1)

            def spread(wide: Tensor) -> Tensor:
                return rows(wide.flatten(2)).view(x.shape[0], -1, wide.shape[3])

            low = spread(offset)
            if saturated := SaturatedColumns(x, tile=2):
                restored, losses = restore_saturated(split_mosaic(saturated.of(x), layout))
                x = saturated.replace(x, join_mosaic(restored, layout))
                gains = spread(saturated.of(clipping, 2).flatten(3)).unflatten(2, (3, -1))
                losses = losses[:, :, period // 2 : -period // 2].transpose(1, 2)
                low = saturated.add(low, _repeated((gains * losses).sum(2)))
            detail = _detail_of_each_kind(x, period)
            low.addcmul_(spread(of_sites), x[:, period:-period])
            limits = _local_range(low.detach(), bayer) if bayer else (0, 1)
            low.addcmul_(spread(of_detail), detail)
            fine = spread(of_fine).mul_(detail)
            if masks is None:
                layer = blur_low(low).add_(blur_fine(fine))[:, None]
            else:
                layer = _interpolate_colours(low, fine, blur_low, blur_fine, masks)
            layer = _clamped(layer.unflatten(2, (-1, period)), limits, self.training).flatten(2, 3)
            return layer.narrow(2, 0, bottom - top).narrow(3, period, width)

        return strip


def _widened(
    maps: Tensor, across: Tensor, layout: Layout, bayer: str | None, step: int = 1
) -> Tensor:
    """`(B, C, 4 or 1, grid, grid)` as `(B, grid, period, W)`.

    Each site gets the map of its colour and angle. With a `step` of 2 each tile gets one.
    """
    maps, sites = maps.expand(-1, -1, 4, -1, -1), range(0, 4 if bayer else 2, step)

    def at(y: int, x: int) -> Tensor:
        colour = "RGB".index(bayer[y // 2 * 2 + x // 2]) if bayer else 0
        return maps[:, colour, ANGLES.index(layout[y % 2 * 2 + x % 2])]

    chosen = torch.stack([at(y, x) for y in sites for x in sites], dim=2)
    return (chosen.unflatten(2, (len(sites), -1)) @ across.T).transpose(3, 4).flatten(3)


def _detail_of_each_kind(x: Tensor, period: int) -> Tensor:
    """Less [1, 2, 1] / 4 between sites of one kind, without the first and last period of rows."""
    middle = x[:, period:-period]
    tall = (x[:, : -2 * period] + x[:, 2 * period :]).add_(middle, alpha=2)
    detail = middle.sub(tall, alpha=1 / 8)
    # The outermost period of columns lacks a neighbour, and is not used.
    detail[..., period:].sub_(tall[..., :-period], alpha=1 / 16)
    detail[..., :-period].sub_(tall[..., period:], alpha=1 / 16)
    return detail


def _colour_masks(bayer: str, width: int, device: torch.device) -> Tensor:
    """`(3, 1, 4, W)`: each colour's sites in a period of rows, weighted to a mean of 1."""
    row, column = (torch.arange(side, device=device) // 2 % 2 for side in (4, width))
    tile = 2 * row[:, None] + column
    masks = [2.0 * (tile == bayer.index(c)) + 2.0 * (tile == bayer.rindex(c)) for c in "RGB"]
    return torch.stack(masks)[:, None]


def _interpolate_colours(
    low: Tensor, fine: Tensor, blur_low: SeparableFilter, blur_fine: SeparableFilter, masks: Tensor
) -> Tensor:
    """Weighted sites `(B, H, W)` to an image `(B, 3, H, W)`."""
    # Each colour has few sites, but all colours have nearly the same detail for their level.
    tiles = _pooled(low.detach()).clamp_min_(0)
    levels = tiles + _repeated(DARK_COLOUR * _pooled(tiles) + 1e-3)
    lent = blur_fine(fine / _repeated(levels)).add_(1)
    own = low.unflatten(1, (1, -1, 4)) * masks
    return blur_low(own.flatten(2, 3).flatten(0, 1)).unflatten(0, (-1, 3)).mul_(lent[:, None])


def _clamped(layer: Tensor, limits: Sequence[Any], training: bool) -> Tensor:
    return layer.clamp(*limits).lerp(layer, LEAK) if training else layer.clamp_(*limits)


def _local_range(sites: Tensor, bayer: str) -> list[Tensor]:
    """The least and the most of each colour's tiles in 3x3 periods, as `(B, 3, periods, 1, W)`.

    Sharpening is held to that range, so it leaves no dark or bright rim beside an edge.
    """
    kinds, limits = split_tiles(_pooled(sites)[:, 2:-2, 2:-2]), []
    for extreme in (torch.minimum, torch.maximum):
        x = torch.stack([extreme(kinds[bayer.index(c)], kinds[bayer.rindex(c)]) for c in "RGB"], 1)
        x = extreme(extreme(x[:, :, :-2], x[:, :, 1:-1]), x[:, :, 2:])
        x = extreme(extreme(x[..., :-2], x[..., 1:-1]), x[..., 2:]).clamp_(0, 1)
        limits.append(x.repeat_interleave(4, 3)[:, :, :, None])
    return limits


def _pooled(x: Tensor) -> Tensor:
    rows = torch.add(*x.unflatten(1, (-1, 2)).unbind(2))
    return torch.add(*rows.unflatten(2, (-1, 2)).unbind(3)).div_(4)


def _repeated(x: Tensor) -> Tensor:
    return F.interpolate(x[:, None], scale_factor=2)[:, 0]
