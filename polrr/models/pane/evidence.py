"""What a view says about its glass, on a grid of fixed size and at a bounded cost."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.models.pane import features as physics
from polrr.models.pane.saturation import Restored, restore_saturated
from polrr.polarization.frames import Frames
from polrr.polarization.mosaic import by_colour, split_mosaic, split_tiles
from polrr.polarization.resizing import resize
from polrr.polarization.stokes import imbalance

# How a colour differs from the others, three kinds of saturation, the noise, and whether there
# are other colours at all.
CONTEXT_PARITY = (1, 1, -1, 1, 1, 1, 1, 1)
SMALL_COPY_PARITY = physics.APPEARANCE_PARITY + 3 * physics.EDGE_PARITY + CONTEXT_PARITY
INPUTS = len(SMALL_COPY_PARITY)
# After those, the close-up: the finest edges and the noise at the sensor's own resolution.
COLOUR_PARITY = (*SMALL_COPY_PARITY, *physics.EDGE_PARITY, 1)
VIEW_PARITY = (1, 1, -1, *3 * physics.MOMENT_PARITY, 1)
# The channels that are a polarization: Q/I and U/I, then dQ/dI and dU/dI at the two finer scales.
POLARIZATIONS = (4, 5, 8, 9, 13, 14)
# A colour is divided by its own mean, and this much of the mean of all, in case it is black.
SHARED_LEVEL = 0.1
# A large frame is read in patches. Each pixel of the small copy has one of this side, in the
# sensor's pixels. So has each cell of the close-up, in periods; its filters reach two of those.
SMALL_COPY_PATCH, CLOSE_UP_PATCH, REACH = 8, 6, 2
# A stack's filter undoes the shift between its angles, which it takes whole edges to measure.
ALIGNMENT_PATCHES = (4, 128)


class Evidence(NamedTuple):
    of_colours: Tensor  # (B, C, N, grid, grid)
    # `(B, N, grid, grid)`: I, Q and U, the moments of their edges at three scales, and the mask.
    of_view: Tensor
    # `(B, C, 3, 4)`: from the angles to the I, Q and U that the features speak of.
    basis: Tensor
    # `(B, C, 3, 2)`: the multiples of I's gradient that took false polarization out of those.
    alignment: Tensor
    level: Tensor  # (B, C, 1, 1, 1): the mean of M, as the basis takes it
    # `(B, C, 1, grid, grid)`: the share with two or more angles saturated.
    saturated: Tensor


def gather_evidence(frames: Frames, grid: int) -> Evidence:
    """There is one pane, so the colours share a turn of (Q, U)."""
    (planes, losses), _ = _patches(frames, 2 * grid, SMALL_COPY_PATCH // max(frames.period, 2))
    batch, colours = planes.shape[:2]
    means = planes.mean(dim=(3, 4))
    level = means.mean(2, keepdim=True)
    level = level.lerp(level.mean(1, keepdim=True), SHARED_LEVEL).clamp_min(physics.BLACK)
    relative = (means / level).mean(1) + 1e-6
    turn = physics.canonical_basis(relative) * relative.mean(1)[:, None, None]
    basis, level = turn[:, None] / level[..., None], level[..., None, None]

    def bands(planes: Tensor, valid: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The smooth band; the finest edges and the noise, on the grid; and the alignment."""
        iqu = (basis @ planes.flatten(3)).flatten(0, 1).unflatten(2, planes.shape[3:])
        smooth, detail, alignment = physics.aligned_bands(iqu, valid)
        noise = (imbalance(planes) / level).flatten(0, 1)
        share: Tensor | int = 1
        if valid is not None:
            detail, noise, share = detail * valid, noise * valid, resize(valid, (grid, grid))
        noise = physics.log_energy(resize(noise.square(), (grid, grid)) / share + physics.FLAT)
        return smooth, physics.edge_moments([4 * detail], grid) / share, noise, alignment

    # The glass is judged on a copy of the training views' size, whatever the sensor's.
    is_large = torch.compiler.is_exporting() or max(planes.shape[3:]) > 2 * grid
    small: list[Any] = [torch.sym_min(side, 2 * grid) for side in planes.shape[3:]]
    smooth, finest, noise, _ = at_small = bands(resize(planes, small) if is_large else planes)

    def bands_of(count: int, side: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        if not is_large:
            return at_small
        patches, valid = _patches(frames, count, side)
        return bands(patches.planes, valid)

    _, own_edges, own_noise, alignment = bands_of(grid, CLOSE_UP_PATCH)
    if not frames.layout:
        *_, alignment = bands_of(*ALIGNMENT_PATCHES)

    fine = resize(smooth, (2 * grid, 2 * grid))
    coarse = F.avg_pool2d(fine, 2)
    losses = resize(losses.flatten(0, 1), fine.shape[2:])
    # An edge that saturation has cut off would point to the wrong glass.
    trust = (1 - 2 * losses[:, :1]).clamp_min(0)
    scales = [each * trust for each in physics.differences(fine)], physics.differences(coarse)
    moments = [finest, *(physics.edge_moments(each, grid) for each in scales)]
    looks, losses = physics.appearance(coarse), F.avg_pool2d(losses, 2)
    hue = looks[:, 3:6].unflatten(0, (batch, colours))
    parts = [
        *(looks, *map(physics.edge_features, moments)),
        3 * (hue - hue.mean(1, keepdim=True)).flatten(0, 1),
        *(2 * losses, noise, torch.full_like(noise, (colours - 2) / 2)),
        *(physics.edge_features(own_edges), own_noise),
    ]
    found = torch.cat(parts, 1), torch.cat([coarse, *moments], 1), alignment, losses[:, :1]
    of_colours, of_view, alignment, saturated = (x.unflatten(0, (batch, colours)) for x in found)
    mask = torch.zeros_like(saturated[:, 0])
    if frames.mask is not None:
        mask = 1 + 2 * resize(frames.mask, (grid, grid))
    of_view = torch.cat([of_view.mean(1), mask], dim=1)
    return Evidence(of_colours, of_view, basis, alignment, level, saturated)


def at_both_scales(features: Tensor) -> tuple[Tensor, Tensor]:
    """Features `(..., N)` of the small copy, and the same with the close-up's edges and noise."""
    edges, first = len(physics.EDGE_PARITY), len(physics.APPEARANCE_PARITY)
    copy, finest, noise = features.split([INPUTS, edges, 1], dim=-1)
    parts = [copy[..., :first], finest, copy[..., first + edges : -2], noise, copy[..., -1:]]
    return copy.contiguous(), torch.cat(parts, dim=-1)


def _patches(frames: Frames, count: int, side: int) -> tuple[Restored, Tensor]:
    """`(B, C, 4, h, w)` planes of `count` patches along each axis, or of all of a smaller frame.

    The second result is 1 at the pixels that are out of reach of a seam.
    """
    samples = frames.mosaic if frames.layout else frames.planes()
    period, valid = frames.period, []
    for axis in (-2, -1):
        length = samples.shape[axis] // period
        kept: Any = torch.sym_min(length, count * side)
        place = torch.arange(kept, device=samples.device)
        skipped = (2 * (place // side) + 1) * (length - kept) // (2 * count)
        near = [skipped[(place + step).clamp(0, kept - 1)] for step in (-REACH, REACH)]
        valid.append((near[0] == near[1]).float())
        sites = (place + skipped)[:, None] * period + torch.arange(period, device=samples.device)
        if torch.compiler.is_exporting() or kept * period < samples.shape[axis]:
            samples = _selected(samples, axis, sites.flatten())
    if frames.layout:
        planes = split_mosaic(samples, frames.layout)
        samples = torch.stack(split_tiles(planes), 1) if frames.bayer else planes[:, None]
    restored = restore_saturated(samples)
    if frames.layout and frames.bayer:
        restored = Restored(*(by_colour(each, frames.bayer) for each in restored))
    return restored, valid[0][:, None] * valid[1]


def _selected(x: Tensor, axis: int, index: Tensor) -> Tensor:
    """`index_select`, which along the last axis is far slower than `gather`."""
    if axis == -1:
        return x.gather(-1, index.expand(*x.shape[:-1], -1))
    return x.index_select(axis, index)
