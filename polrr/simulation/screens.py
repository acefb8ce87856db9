"""Liquid-crystal screens: polarized rectangles that are not glass."""

import math

import torch
from torch import Tensor

from polrr.simulation.panes import coordinates, quadrilaterals, scattered
from polrr.simulation.rng import BatchRNG

MOST_SCREENS = 3


def with_screens(
    scene: Tensor, picture: Tensor, is_shown: Tensor, is_glossy: Tensor, rng: BatchRNG
) -> Tensor:
    """Put screens that show `picture`, `(B, C, H, W)`, into `(B, C, 3, H, W)` Stokes images."""
    colours, size = scene.shape[1], (scene.shape[3], scene.shape[4])
    points = coordinates(size, rng.device)
    # Some are seen from so close that one fills the view.
    zoom = rng.log_uniform(0.3, 1.6)
    zoomed = points * torch.cat([zoom, zoom, torch.ones_like(zoom)], dim=1)
    centres = scattered(rng, MOST_SCREENS) * zoom.clamp_max(1)
    depths = quadrilaterals(rng, zoomed, centres, (0.14, 0.42), rng.uniform(-0.2, 0.2)) / zoom
    is_on = torch.arange(MOST_SCREENS, device=rng.device).view(-1, 1, 1) < rng.uniform(0, 3)
    depth, index = (depths - 9 * ~(is_on & is_shown)).max(1, keepdim=True)

    def of_each(values: Tensor) -> Tensor:
        return values.take_along_dim(index, 1)

    def gradient() -> Tensor:
        return (rng.uniform(-1, 1, 2) * points[:, :2]).sum(1, keepdim=True)

    light = picture * of_each(rng.log_uniform(0.4, 4, MOST_SCREENS))
    ideal, degree = rng.uniform(0.85, 1, MOST_SCREENS), rng.uniform(0.15, 1, MOST_SCREENS)
    polarized = light * of_each(ideal.where(rng.chance(0.45, MOST_SCREENS), degree))
    # A birefringent cover turns the angle across the screen, and each colour by its own amount.
    drift = gradient() * rng.uniform(0, 2) * rng.uniform(0.6, 1.4, colours)
    drift = (drift + rng.uniform(-0.6, 0.6, colours)) * rng.chance(0.25)
    phase = of_each(rng.uniform(0, 2 * math.pi, MOST_SCREENS)) + drift
    # The room's light, scattered by the screen's face and by the lens.
    pedestal = rng.uniform(0, 0.9).square() * rng.chance(0.75) * (1 + 0.2 * gradient())
    shown = torch.stack([light + pedestal, polarized * phase.cos(), polarized * phase.sin()], dim=2)
    # A faint second layer with edges of its own does not make a screen glass.
    shown += scene * (rng.uniform(0, 0.2) * is_glossy)[..., None]

    sharpness = max(size) / 3
    lit = (depth * sharpness).clamp_(0, 1)
    bezel = ((depth + rng.log_uniform(0.01, 0.07)) * sharpness).clamp_(0, 1)
    casing = scene * rng.uniform(0, 0.15)[..., None]
    casing[:, :, 0] += pedestal + rng.uniform(0, 1.5) * rng.chance(0.25)
    return scene.lerp(casing, bezel[:, None]).lerp_(shown, lit[:, None])
