"""Where in the view the glass is, and the frames around it. The view spans -1 to 1."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.polarization.resizing import resize
from polrr.simulation.glass import GlassSettings
from polrr.simulation.rng import BatchRNG

MOST_PANES = 8
# The shares of the windows that have a frame, and of the single ones that also have bars.
FRAMED, BARRED = 0.5, 0.6
# A distance that is outside the view.
FAR = 9.0


class Glazing(NamedTuple):
    """Maps `(B, 1, H, W)`."""

    glass: Tensor
    frame: Tensor
    # Where a frame shows a scene of its own, with or without glass.
    opening: Tensor
    # The distance inside the nearest pane's outline, and that pane's number.
    depth: Tensor
    number: Tensor


def glazing(settings: GlassSettings, rng: BatchRNG, size: tuple[int, int]) -> Glazing:
    kind = rng.uniform()
    is_window, is_several = kind < settings.window, kind >= 1 - settings.panes
    is_bounded, is_present = is_window | is_several, ~rng.chance(settings.absent)
    points = coordinates(size, rng.device)
    # Car windows and ponds have no straight edges.
    bulge = resize(rng.normal(2, 4, 4), size) * rng.uniform(0, 0.12) * rng.chance(0.25)
    points = points + F.pad(bulge, (0,) * 5 + (1,))

    roll = rng.uniform(-0.15, 0.15)
    window = quadrilaterals(rng, points, rng.uniform(-0.48, 0.48, 2), (0.3, 0.95), roll)
    small = quadrilaterals(rng, points, scattered(rng, MOST_PANES), (0.1, 0.36), roll)
    unused = torch.arange(MOST_PANES, device=rng.device).view(-1, 1, 1) >= rng.uniform(
        1, MOST_PANES
    )
    depth, index = (small - FAR * unused).max(1, keepdim=True)
    depth = depth.where(is_several, window.where(is_window, FAR))
    edge = rng.uniform(-0.3, 0.8).where(rng.chance(settings.partial) & ~is_bounded, FAR)
    depth = depth.minimum(_inside(points, rng.uniform(0, 2 * math.pi), edge))

    is_framed = is_bounded & rng.chance(FRAMED)
    thickness = rng.log_uniform(0.02, 0.12) / (1 + is_several)
    bar_places = rng.uniform(-0.8, 0.8, 2).where(is_framed & is_window & rng.chance(BARRED), FAR)
    bars = _inside(points, torch.cat([roll, roll + math.pi / 2], dim=1), bar_places)
    clear = depth.minimum(bars.abs().amin(1, keepdim=True) - thickness / 2)

    sharpness = max(size) * rng.log_uniform(0.15, 0.5)
    inner = (clear * sharpness).clamp_(0, 1)
    frame = ((depth + thickness) * sharpness).clamp_(0, 1).sub_(inner) * is_framed
    opening = inner * (is_bounded & rng.chance(0.2 + 0.5 * is_framed))
    # A row of shop windows is one plane, and mirrors one scene.
    index = index * (is_several & rng.chance(0.8))
    return Glazing(inner * is_present, frame, opening, depth, index)


def coordinates(size: tuple[int, int], device: torch.device) -> Tensor:
    """x, y and 1 at each pixel, `(1, 3, H, W)`."""
    y, x = (torch.linspace(-1, 1, side, device=device) for side in size)
    return torch.stack([*torch.meshgrid(x, y, indexing="xy"), x.new_ones(size)])[None]


def scattered(rng: BatchRNG, count: int) -> Tensor:
    """`(B, 2 count, 1, 1)`: x of up to nine points that keep apart, and then their y."""
    cells = rng.uniform(count=9).argsort(1)[:, :count]
    places = torch.cat([cells % 3, cells // 3], dim=1) - 1
    return places * rng.uniform(0.5, 0.75) + rng.uniform(-0.15, 0.15, 2 * count)


def quadrilaterals(
    rng: BatchRNG, points: Tensor, centres: Tensor, half_sides: tuple[float, float], roll: Tensor
) -> Tensor:
    """`(B, N, H, W)`: the distance inside each of N rectangles, seen in perspective."""
    x, y = (each.repeat(1, 4, 1, 1) for each in centres.chunk(2, dim=1))
    count = centres.shape[1] // 2
    sides = torch.arange(4, device=rng.device).repeat_interleave(count).view(-1, 1, 1)
    direction = sides * (math.pi / 2) + roll + rng.uniform(-0.2, 0.2, 4 * count)
    reach = rng.uniform(*half_sides, 2 * count).repeat(1, 2, 1, 1)
    distances = _inside(points, direction, reach + x * direction.cos() + y * direction.sin())
    return distances.unflatten(1, (4, count)).amin(1)


def _inside(points: Tensor, direction: Tensor, distance: Tensor) -> Tensor:
    """How far each pixel is short of lines that lie `distance` from the centre in `direction`."""
    lines = torch.cat([-direction.cos(), -direction.sin(), distance], dim=2)[..., 0]
    return (lines @ points.flatten(2)).unflatten(2, points.shape[2:])
