"""The optics of glass, or of water, across the view; defocus and ghosts."""

import math
from dataclasses import dataclass, fields
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.polarization.fresnel import pane_matrices
from polrr.simulation.rng import BatchRNG
from polrr.utils.errors import require_share, require_span

# The optics vary slowly, so they are computed on this many points a side and interpolated.
GRID = 32
GLASS_INDEX, WATER_INDEX = (1.45, 1.7), 1.33
# The ways that the panes of one view face.
FACINGS = 3
# In degrees. Rays that are flatter still would all but miss the pane.
FLATTEST, WIDEST = 83, 95
# The Gaussian's sigma, as a share of the view's side.
WIDEST_BLUR = 0.016
SPAN_LIMITS = {"incidence": 90, "field_of_view": 120, "strength": 100}


@dataclass
class GlassSettings:
    """Ranges are (low, high); the other values are shares of the samples."""

    incidence: tuple[float, float] = (25.0, 70.0)  # degrees, at the centre of the view
    near_normal: float = 0.08  # incidence between 0 and the low end of that range
    grazing: float = 0.0  # incidence between its high end and 83
    field_of_view: tuple[float, float] = (8.0, 55.0)  # degrees
    wide: float = 0.0  # between the high end of that range and 95
    strength: tuple[float, float] = (0.1, 2.5)  # mean R over mean T
    weak: float = 0.0  # down to a fifth of the low end of that range
    curved: float = 0.2
    windscreen: float = 0.0  # the surface turns by 25 to 70 degrees across the view
    coated: float = 0.3  # coatings polarize T less, or more, than Fresnel says
    layered: float = 0.0  # double or triple glazing, with its ghosts
    tinted: float = 0.0
    thick: float = 0.15  # the back surface adds a shifted ghost
    defocused: float = 0.4
    water: float = 0.0  # one rippled surface in place of the pane
    partial: float = 0.06  # the pane ends at a straight edge
    window: float = 0.0  # the pane has four edges, and may have a frame and bars
    panes: float = 0.0  # two to eight small panes, which face up to three ways
    absent: float = 0.0  # no glass at all, so R = 0
    blinds: float = 0.0  # slats behind the glass
    polarized_scene: float = 0.0  # drawn for each layer: its light is up to 0.6 polarized
    matte_scene: float = 0.0  # drawn for each layer: it keeps 0.15 to 0.7 of its own polarization
    screens: float = 0.0  # of the views without glass. Those with glass get a sixth as many
    glossy_screens: float = 0.0  # of the screens: the room shows faintly in them

    def __post_init__(self) -> None:
        for name in (each.name for each in fields(self)):
            if name in SPAN_LIMITS:
                require_span(f"glass.{name}", getattr(self, name), SPAN_LIMITS[name])
            else:
                require_share(f"glass.{name}", getattr(self, name))


class Optics(NamedTuple):
    # Mueller matrices, `(B, GRID, GRID, 3, 3)`.
    reflects: Tensor
    transmits: Tensor
    # `(B, 2, GRID, GRID)`: how far curvature and ripples displace the reflection.
    warp: Tensor
    cos_incidence: Tensor  # (B, 1, GRID, GRID)
    is_layered: Tensor


def pane_optics(settings: GlassSettings, rng: BatchRNG, pane_number: Tensor) -> Optics:
    """`pane_number` is `(B, 1, H, W)`, and says which pane is nearest to each pixel."""
    axis = torch.linspace(-1, 1, GRID, device=rng.device)
    view = torch.stack(torch.meshgrid(axis, axis, indexing="xy"))
    wide = rng.uniform(settings.field_of_view[1], WIDEST)
    field_of_view = wide.where(rng.chance(settings.wide), rng.uniform(*settings.field_of_view))
    rays = F.pad(view * (field_of_view.deg2rad() / 2).tan(), (0, 0, 0, 0, 0, 1), value=1)
    rays = F.normalize(rays, dim=1)

    is_water = rng.chance(settings.water)
    bend = _bend(settings, rng, view) + _ripples(rng) * is_water
    facing = F.interpolate(pane_number.float(), GRID, mode="nearest-exact").long() % FACINGS
    normal = F.normalize(_flat_normal(settings, rng, facing) + F.pad(bend, (0,) * 5 + (1,)), dim=1)
    cos_incidence = (rays * normal).sum(1).clamp(math.cos(math.radians(FLATTEST)), 1)
    s_direction = torch.linalg.cross(rays, normal, dim=1)
    s_angle = torch.atan2(s_direction[:, 1], s_direction[:, 0])

    index = rng.uniform(*GLASS_INDEX).masked_fill(is_water, WATER_INDEX)
    is_layered = rng.chance(settings.layered) & ~is_water
    surfaces = (2 + is_layered * (2 + 2 * rng.chance(0.4))).masked_fill(is_water, 1)
    reflects, transmits = pane_matrices(cos_incidence, s_angle, index[:, 0], surfaces[:, 0])
    neutral = transmits[..., :1, :1] * torch.eye(3, device=rng.device)
    effect = rng.uniform(0, 1.4).where(rng.chance(settings.coated) & ~is_layered, 1.0)
    transmits = neutral.lerp(transmits, effect[..., None])
    return Optics(
        reflects, transmits, bend * rng.uniform(0.2, 1.2), cos_incidence[:, None], is_layered
    )


def _flat_normal(settings: GlassSettings, rng: BatchRNG, facing: Tensor) -> Tensor:
    """`(B, 3, GRID, GRID)`, the same wherever `facing` is."""
    low, high = settings.incidence
    tilt = rng.uniform(low, high, FACINGS)
    grazing, shallow = rng.uniform(high, FLATTEST, FACINGS), rng.uniform(count=FACINGS).sqrt() * low
    tilt = grazing.where(rng.chance(settings.grazing, FACINGS), tilt)
    tilt = shallow.where(rng.chance(settings.near_normal, FACINGS), tilt).deg2rad()
    azimuth = rng.uniform(0, 2 * math.pi, FACINGS)
    tilt, azimuth = (each.take_along_dim(facing, 1) for each in (tilt, azimuth))
    return torch.cat([tilt.sin() * azimuth.cos(), tilt.sin() * azimuth.sin(), tilt.cos()], dim=1)


def _bend(settings: GlassSettings, rng: BatchRNG, view: Tensor) -> Tensor:
    """The change of a curved pane's normal along x and y."""
    waves = F.interpolate(rng.normal(2, 3, 3), GRID, mode="bicubic", align_corners=True)
    waves = waves * rng.uniform(0, 0.2) * rng.chance(settings.curved)
    turn = rng.uniform(0, math.pi)
    axis = torch.cat([turn.cos(), turn.sin()], dim=1)
    cylinder = axis * (axis * view).sum(1, keepdim=True) * rng.uniform(0.22, 0.5)
    sign = torch.where(rng.chance(0.5), -1, 1)
    return waves + (cylinder + view * rng.uniform(0, 0.2)) * sign * rng.chance(settings.windscreen)


def _ripples(rng: BatchRNG) -> Tensor:
    """Slopes of water, whose waves are foreshortened along the view's height."""
    chop, swell = (
        F.interpolate(rng.normal(2, rows, rows // 2), GRID, mode="bicubic") for rows in (GRID, 12)
    )
    return swell.lerp(chop, rng.uniform(0.2, 1)) * rng.uniform(0, 0.12)


def soften_reflection(
    images: Tensor, settings: GlassSettings, rng: BatchRNG, is_layered: Tensor
) -> Tensor:
    """Defocus `(B, C, H, W)`, and add the ghosts from the further surfaces of the glass."""
    batch, channels, height, width = images.shape
    side = min(height, width)
    sigma = side * rng.log_uniform(0.002, WIDEST_BLUR) * rng.chance(settings.defocused)
    reach = min(math.ceil(2.5 * WIDEST_BLUR * side), side - 1)
    blur, has_ghost = _gaussian(reach, sigma), rng.chance(settings.thick) | is_layered
    # Every image is a channel of one, with a kernel of its own.
    x = images.flatten(0, 1)[None].contiguous(memory_format=torch.channels_last)
    x = F.pad(x, (reach,) * 4, mode="reflect")
    for is_vertical in (False, True):
        ghost = _gaussian(reach, sigma, shift=reach * rng.uniform(-0.7, 0.7))
        kernel = blur.lerp(ghost, rng.uniform(0.1, 0.48) * has_ghost).repeat_interleave(channels, 0)
        x = F.conv2d(x, kernel.mT if is_vertical else kernel, groups=batch * channels)
    return x.contiguous().view_as(images)


def _gaussian(reach: int, sigma: Tensor, shift: Tensor | float = 0) -> Tensor:
    """A `(B, 1, 1, 2 reach + 1)` kernel."""
    position = torch.arange(-reach, reach + 1, device=sigma.device)
    exponent = ((position + shift) / sigma.clamp_min(0.2)).square() / -2
    # The floor keeps the tails out of the denormal range, where processors crawl.
    return (exponent - exponent.amax(-1, keepdim=True)).clamp_min(-30).softmax(-1)
