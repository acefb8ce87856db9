"""Views through glass from a bank of scenes, batched on the device that holds the bank."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.polarization.frames import Frames
from polrr.polarization.fresnel import rotation
from polrr.polarization.resizing import resize
from polrr.simulation.glass import GlassSettings, Optics, pane_optics, soften_reflection
from polrr.simulation.panes import MOST_PANES, Glazing, coordinates, glazing
from polrr.simulation.rng import BatchRNG
from polrr.simulation.screens import with_screens
from polrr.simulation.sensor import FORMS, Sensor, SensorSettings

# Below this incidence, in radians, a reflection is too weakly polarized to be removed well.
HEAD_ON = math.radians(25)


@dataclass
class Views:
    """The Stokes images `(B, C, 3, H, W)` that reach a sensor, and where the glass is."""

    transmitted: Tensor
    reflected: Tensor
    glazing: Glazing
    optics: Optics
    sensor: Sensor
    mask: Tensor | None = None

    def shoot_mixture(self) -> Frames:
        shot = self.sensor.shoot(self.transmitted + self.reflected, self.sensor.black)
        return replace(shot, mask=self.mask)

    def shoot_reflection(self) -> Frames:
        """The second shot of an M-R pair. Without glass there is none, and so no noise either."""
        shot = self.sensor.shoot(self.reflected, 0)
        shot.samples.mul_(self.glazing.glass.amax((2, 3), keepdim=True)[..., None] > 0)
        return shot

    def truth(self) -> dict[str, Tensor]:
        """The exact layers at the sensor's resolution, `(B, C, H, W)`, and masks of the glass."""
        glass = self.glazing.glass
        is_head_on = resize(self.optics.cos_incidence, glass.shape[2:]) > math.cos(HEAD_ON)
        return {
            "transmission": (self.sensor.level(self.transmitted) + self.sensor.black).clamp_(0, 1),
            "reflection": self.sensor.level(self.reflected).clamp_(0, 1),
            "glass": glass,
            "head_on": glass * is_head_on,
        }

    def masked(self) -> Views:
        """With a user's mask, exact or roughly drawn. What lies outside it is to stay in T."""
        rng = self.sensor.rng
        rough = (self.glazing.depth > rng.uniform(-0.15, 0.04)).float()
        mask = rough.where(rng.chance(0.4), self.glazing.glass)
        outside = self.reflected * (1 - mask[:, None])
        layers = self.transmitted + outside, self.reflected - outside
        return Views(*layers, self.glazing, self.optics, self.sensor, mask)


def simulate(
    scenes: Tensor,
    seeds: Sequence[int],
    size: tuple[int, int],
    glass: GlassSettings,
    sensor: SensorSettings,
    form: str = "mono",
) -> Views:
    """One view for each seed, whose angle planes have `size`, on a sensor of one of `FORMS`.

    `scenes` is `(N, 3, 3, S, S)`, colour Stokes images of which two are drawn for each view.
    """
    colours, is_mosaic = FORMS[form]
    size = (2 * size[0], 2 * size[1]) if is_mosaic else size
    # A mono sensor sees much what green does.
    scenes = scenes if colours == 3 else scenes[:, 1:2]
    rng = BatchRNG(seeds, scenes.device)
    first = rng.index(len(scenes))
    second = (first + 1 + rng.index(len(scenes) - 1)) % len(scenes)
    behind, front = (scenes.index_select(0, index).float() for index in (first, second))

    panes = glazing(glass, rng, size)
    optics = pane_optics(glass, rng, panes.number)
    transmitted = _transmitted(behind, panes, optics, glass, rng)
    reflected = _reflected(front, panes, optics, glass, rng)
    # The scene in front is lit as brightly as it takes to give the drawn strength.
    weak = glass.strength[0] * rng.log_uniform(0.2, 1)
    strength = weak.where(rng.chance(glass.weak), rng.log_uniform(*glass.strength))
    of_each_pane = rng.log_uniform(0.45, 2.2, MOST_PANES).take_along_dim(panes.number, 1)
    lighting = strength * _mean(transmitted) / _mean(reflected)
    lighting = lighting * of_each_pane.where(panes.number > 0, 1.0)
    reflected = reflected.mul_((lighting * panes.glass)[:, None])
    camera = Sensor(form, transmitted + reflected, sensor, rng)
    return Views(transmitted, reflected, panes, optics, camera)


def _transmitted(
    scenes: Tensor, panes: Glazing, optics: Optics, settings: GlassSettings, rng: BatchRNG
) -> Tensor:
    """All the light but the reflection: the scene, through the glass and beside it, and frames."""
    colours, size = scenes.shape[1], (panes.glass.shape[2], panes.glass.shape[3])
    # Through an opening another place is seen, which is lit differently.
    light = _view(scenes, rng.uniform(-1, 1, 2) * (panes.opening > 0.5), settings, rng)
    light *= (1 + panes.opening * (rng.log_uniform(0.25, 3) - 1))[:, None]
    has_glass = panes.glass.amax((2, 3), keepdim=True) > 0
    if settings.screens:
        picture = _sample(scenes[:, :, 0], torch.zeros_like(panes.glass) + rng.uniform(1, 3), rng)
        is_shown = rng.chance(settings.screens / (1 + 5 * has_glass))
        light = with_screens(light, picture, is_shown, rng.chance(settings.glossy_screens), rng)

    # Half of the polarized scenes add to the glass's own effect, as light through more glass does.
    own = F.normalize(optics.transmits[..., 1:, 0].mean((1, 2)), dim=1)[..., None, None]
    seen = _polarized(light, own.where(rng.chance(0.5), _direction(rng)), settings, rng)
    tint = rng.uniform(0.3, 1) * rng.log_uniform(0.6, 1, colours)
    gain = tint.where(rng.chance(settings.tinted), 1.0) * _slats(settings, rng, size)
    light = light.lerp_(_through(optics.transmits, seen) * gain[:, :, None], panes.glass[:, None])

    paint = rng.log_uniform(0.8, 1.25, colours) * rng.log_uniform(0.1, 2)
    sheen = _direction(rng) * rng.log_uniform(0.01, 0.4)
    paint = paint[:, :, None] * F.pad(sheen, (0,) * 4 + (1, 0), value=1)[:, None]
    return light.lerp_(paint, panes.frame[:, None])


def _reflected(
    scenes: Tensor, panes: Glazing, optics: Optics, settings: GlassSettings, rng: BatchRNG
) -> Tensor:
    """What the glass would mirror if it filled the view. Each pane mirrors a place of its own."""
    places = [rng.uniform(-1, 1, MOST_PANES).take_along_dim(panes.number, 1) for _ in "xy"]
    shift = torch.cat(places, dim=1) * (panes.number > 0) + resize(
        optics.warp, panes.number.shape[2:]
    )
    light = _view(scenes, shift, settings, rng)
    light = soften_reflection(light.flatten(1, 2), settings, rng, optics.is_layered).view_as(light)
    return _through(optics.reflects, _polarized(light, _direction(rng), settings, rng))


def _view(scenes: Tensor, shift: Tensor, settings: GlassSettings, rng: BatchRNG) -> Tensor:
    """A random window on each scene, with its polarization turned: `(B, C, 3, H, W)`."""
    view = _sample(scenes.flatten(1, 2), shift, rng)
    roll = rotation(rng.uniform(0, math.pi)[:, 0, 0])
    kept = rng.log_uniform(0.15, 0.7).where(rng.chance(settings.matte_scene), 1.0)
    roll[..., 1:, :] *= kept
    return (roll @ view.view(*scenes.shape[:3], -1)).unflatten(3, view.shape[2:])


def _sample(images: Tensor, shift: Tensor, rng: BatchRNG) -> Tensor:
    """A random window on `(B, C, S, S)`, whose pixels are displaced by `(B, 2, H, W)`."""
    height, width = shift.shape[2:]
    zoom = rng.uniform(0.6, 1) / max(height, width)
    half = torch.cat([zoom * width * torch.where(rng.chance(0.5), -1, 1), zoom * height], dim=1)
    centre = (1 - half.abs()) * rng.uniform(-1, 1, 2)
    tilt = rng.uniform(-0.1, 0.1) + rng.uniform(0, 2 * math.pi) * rng.chance(0.25)
    x, y = (coordinates((height, width), rng.device)[:, :2] * half).split(1, dim=1)
    turned = torch.cat([x * tilt.cos() - y * tilt.sin(), x * tilt.sin() + y * tilt.cos()], dim=1)
    grid = (centre + turned + shift).permute(0, 2, 3, 1)
    return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)


def _direction(rng: BatchRNG) -> Tensor:
    """A random (Q, U) of length 1, `(B, 2, 1, 1)`."""
    phase = rng.uniform(0, 2 * math.pi)
    return torch.cat([phase.cos(), phase.sin()], dim=1)


def _polarized(light: Tensor, direction: Tensor, settings: GlassSettings, rng: BatchRNG) -> Tensor:
    """With a share of the light turned into light that is fully polarized along `direction`."""
    share = rng.uniform(0.1, 0.6) * rng.chance(settings.polarized_scene)
    state = F.pad(direction, (0,) * 4 + (1, 0), value=1)[:, None]
    return light.lerp(light[:, :, :1] * state, share[..., None])


def _slats(settings: GlassSettings, rng: BatchRNG, size: tuple[int, int]) -> Tensor:
    """The share of the light that blinds let through, with a period of 2.5 pixels or more."""
    tilt = rng.uniform(-0.2, 0.2) + math.pi / 2 * rng.chance(0.7)
    x, y, _ = coordinates(size, rng.device).split(1, dim=1)
    phase = (x * tilt.cos() + y * tilt.sin()) * math.pi * min(size) / rng.log_uniform(2.5, 12)
    return 1 + phase.cos() * rng.uniform(0.1, 0.6) * rng.chance(settings.blinds)


def _through(mueller: Tensor, light: Tensor) -> Tensor:
    """Apply coarse `(B, h, w, 3, 3)` matrices to `(B, C, 3, H, W)`."""
    columns = resize(mueller.permute(4, 0, 3, 1, 2), light.shape[-2:])[:, :, None]
    result = columns[0] * light[:, :, :1]
    return result.addcmul_(columns[1], light[:, :, 1:2]).addcmul_(columns[2], light[:, :, 2:])


def _mean(light: Tensor) -> Tensor:
    return light[:, :, 0].mean(dim=(1, 2, 3), keepdim=True) + 1e-8
