"""A pane of glass across the view: its Fresnel optics, defocus and ghosts."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.errors import require_share, require_span
from polrr.polarization.fresnel import pane_matrices
from polrr.simulation.dice import Dice

# The optics vary slowly, so they are computed on this many points a side and interpolated.
GRID = 17


@dataclass
class GlassSettings:
    """Ranges are (low, high); the other values are shares of the samples."""

    incidence: tuple[float, float] = (25.0, 70.0)  # degrees, at the centre of the view
    near_normal: float = 0.08  # incidence between 0 and the low end of that range
    field_of_view: tuple[float, float] = (8.0, 55.0)  # degrees
    strength: tuple[float, float] = (0.1, 2.5)  # mean R over mean T
    curved: float = 0.2
    coated: float = 0.3  # coatings or a second pane polarize T less, or more, than Fresnel says
    thick: float = 0.15  # the back surface adds a shifted ghost
    defocused: float = 0.4
    partial: float = 0.06  # the pane covers only part of the view
    absent: float = 0.0  # no glass at all, so R = 0

    def __post_init__(self) -> None:
        for name in ("near_normal", "curved", "coated", "thick", "defocused", "partial", "absent"):
            require_share(f"glass.{name}", getattr(self, name))
        for name, limit in (("incidence", 90), ("field_of_view", 120), ("strength", 100)):
            require_span(f"glass.{name}", getattr(self, name), limit)


def pane_optics(settings: GlassSettings, dice: Dice) -> tuple[Tensor, Tensor]:
    """Mueller matrices of reflection and transmission over the view, `(B, GRID, GRID, 3, 3)`."""
    axis = torch.linspace(-1, 1, GRID, device=dice.device)
    half_width = (dice.uniform(*settings.field_of_view).deg2rad() / 2).tan()
    view = torch.stack(torch.meshgrid(axis, axis, indexing="xy"))
    rays = F.normalize(F.pad(view * half_width, (0, 0, 0, 0, 0, 1), value=1), dim=1)

    shallow = dice.uniform(0, settings.incidence[0])
    tilt = shallow.where(dice.chance(settings.near_normal), dice.uniform(*settings.incidence))
    tilt, azimuth = tilt.deg2rad(), dice.uniform(0, 2 * math.pi)
    normal = torch.cat([tilt.sin() * azimuth.cos(), tilt.sin() * azimuth.sin(), tilt.cos()], dim=1)
    bend = F.interpolate(dice.normal(3, 3, 3), GRID, mode="bicubic", align_corners=True)
    normal = F.normalize(normal + bend * dice.uniform(0, 0.2) * dice.chance(settings.curved), dim=1)

    # Rays that graze the pane would all but miss it.
    cos_incidence = (rays * normal).sum(1).clamp(math.cos(math.radians(80)), 1)
    s_direction = torch.linalg.cross(rays, normal, dim=1)
    s_angle = torch.atan2(s_direction[:, 1], s_direction[:, 0])
    reflects, transmits = pane_matrices(cos_incidence, s_angle, dice.uniform(1.45, 1.7)[:, 0])
    neutral = transmits[..., :1, :1] * torch.eye(3, device=dice.device)
    effect = dice.uniform(0, 1.4).where(dice.chance(settings.coated), 1.0)
    return reflects, neutral.lerp(transmits, effect[..., None])


def coverage(settings: GlassSettings, dice: Dice, height: int, width: int) -> Tensor:
    """`(B, 1, H, W)`: 1 where the view passes through glass, 0 beyond the pane's straight edge."""
    y = torch.linspace(-1, 1, height, device=dice.device)[:, None]
    x = torch.linspace(-1, 1, width, device=dice.device)
    direction = dice.uniform(0, 2 * math.pi)
    edge = dice.uniform(0, 0.8).where(dice.chance(settings.partial), 2.0)
    inside = (edge - x * direction.cos() - y * direction.sin()) * dice.log_uniform(10, 100)
    return inside.clamp(0, 1) * ~dice.chance(settings.absent)


def soften_reflection(planes: Tensor, settings: GlassSettings, dice: Dice) -> Tensor:
    """Defocus `(B, 4, H, W)`, and add the sideways ghost from the back of a thick pane."""
    height, width = planes.shape[-2:]
    sigma = min(height, width) * dice.log_uniform(0.003, 0.03) * dice.chance(settings.defocused)
    ghost = _gaussian(width, sigma, shift=width * dice.uniform(-0.04, 0.04))
    share = dice.uniform(0.2, 0.48) * dice.chance(settings.thick)
    return _gaussian(height, sigma) @ planes @ _gaussian(width, sigma).lerp(ghost, share).mT


def _gaussian(length: int, sigma: Tensor, shift: Tensor | float = 0) -> Tensor:
    """A blur along one axis as a `(B, 1, length, length)` matrix, so each sample has its own."""
    position = torch.arange(length, device=sigma.device)
    exponent = ((position[:, None] - position + shift) / sigma.clamp_min(0.2)).square() / -2
    # The floor keeps the tails out of the denormal range, where processors crawl.
    return (exponent - exponent.amax(-1, keepdim=True)).clamp_min(-30).softmax(-1)
