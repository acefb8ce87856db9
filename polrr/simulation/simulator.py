"""M-R pairs from a bank of scenes, batched on the device that holds the bank."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.polarization.fresnel import rotation
from polrr.polarization.mosaic import split_mosaic
from polrr.simulation.dice import Dice
from polrr.simulation.glass import GlassSettings, coverage, pane_optics, soften_reflection
from polrr.simulation.sensor import SensorSettings, photograph, polarizers


def simulate_pairs(
    scenes: Tensor,
    seeds: Sequence[int],
    size: tuple[int, int],
    glass: GlassSettings,
    sensor: SensorSettings,
) -> tuple[Tensor, Tensor]:
    """One pair for each seed: the angle planes of M and of R, `(B, 4, H, W)` in [0, 1].

    `scenes` is `(N, 3, S, S)`, Stokes images of which two are drawn for each pair.
    """
    dice = Dice(seeds, scenes.device)
    behind_index = dice.index(len(scenes))
    front_index = (behind_index + 1 + dice.index(len(scenes) - 1)) % len(scenes)
    behind, front = (_view(scenes[index], size, dice) for index in (behind_index, front_index))

    response = polarizers(sensor, dice)[:, None, None]
    reflects, transmits = pane_optics(glass, dice)
    covered = coverage(glass, dice, *size)
    behind_roll, front_roll = (rotation(dice.uniform(0, math.pi)[:, 0]) for _ in range(2))

    glazed = F.interpolate(covered, transmits.shape[1:3])[:, 0, :, :, None, None]
    transmits = torch.eye(3, device=dice.device).lerp(transmits, glazed)
    transmission = _sense(behind, response @ transmits @ behind_roll)
    reflection = soften_reflection(_sense(front, response @ reflects @ front_roll), glass, dice)
    # The scene in front is lit as brightly as it takes to give the drawn strength.
    lighting = dice.log_uniform(*glass.strength) * _mean(transmission) / _mean(reflection)
    reflection = reflection * (lighting * covered)
    return photograph(transmission + reflection, reflection, sensor, dice)


def _view(scenes: Tensor, size: tuple[int, int], dice: Dice) -> Tensor:
    """The Stokes vector at each sensor site, in a random window on a scene: `(B, 3, 4, H, W)`."""
    height, width = size
    zoom = dice.uniform(0.45, 0.95) / max(size)
    half_x = zoom * width * torch.where(dice.chance(0.5), -1, 1)
    half_y = zoom * height
    centre_x, centre_y = ((1 - half.abs()) * dice.uniform(-1, 1) for half in (half_x, half_y))
    tilt = dice.uniform(-0.1, 0.1) + dice.uniform(0, 2 * math.pi) * dice.chance(0.4)
    cos, sin = tilt.cos(), tilt.sin()

    x = torch.linspace(-1, 1, 2 * width, device=dice.device)[:, None]
    y = torch.linspace(-1, 1, 2 * height, device=dice.device)[:, None, None]
    centre = torch.cat([centre_x, centre_y], dim=-1)
    across = half_x * torch.cat([cos, sin], dim=-1)
    down = half_y * torch.cat([-sin, cos], dim=-1)
    grid = (centre + x * across) + y * down
    view = F.grid_sample(scenes.float(), grid, padding_mode="reflection", align_corners=False)
    return split_mosaic(view)


def _sense(view: Tensor, response: Tensor) -> Tensor:
    """Apply a coarse `(B, h, w, 4, 3)` response to `(B, 3, 4, H, W)`, giving angle planes."""
    weights = response.permute(0, 4, 3, 1, 2).flatten(1, 2).contiguous()
    weights = F.interpolate(weights, view.shape[-2:], mode="bilinear", align_corners=True)
    return (weights.unflatten(1, (3, 4)) * view).sum(1)


def _mean(planes: Tensor) -> Tensor:
    return planes.mean(dim=(1, 2, 3), keepdim=True) + 1e-8
