"""A polarization sensor: imperfect polarizers, exposure, noise, saturation and quantization."""

from dataclasses import dataclass, fields

import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.polarization.frames import Frames
from polrr.polarization.mosaic import SONY_LAYOUT, split_mosaic
from polrr.polarization.stokes import analysers
from polrr.simulation.rng import BatchRNG
from polrr.utils.errors import require_share, require_span

# Electrons at saturation, and of read noise, in the range of Sony's IMX250.
FULL_WELL = 10_000
READ_NOISE = 2.5
# The number of colours, and whether the sensor is a mosaic rather than an image for each angle.
FORMS = {"mono": (1, True), "colour": (3, True), "stack": (3, False), "mono_stack": (1, False)}


@dataclass
class SensorSettings:
    """Ranges are (low, high); the other values are shares of the samples, but for `imbalance`."""

    # The level, where 1 saturates, of the mean plus three standard deviations.
    exposure: tuple[float, float] = (0.25, 1.05)
    contrast: tuple[float, float] = (0.93, 1.0)  # the degree that fully polarized light shows
    imbalance: float = 0.02  # each angle's gain is off by up to this much
    clipped: float = 0.0  # exposed so that 3% to 28% of the samples saturate
    raw_colour: float = 0.5  # no white balance, so red and blue are darker than green
    black_level: float = 0.0  # a black level of up to 3% that was not subtracted
    eight_bit: float = 0.0  # stored with 8 bits; the others have 12
    noisy: float = 0.0  # shot at up to 16 times the gain
    binned: float = 0.0  # up to 64 times the light, as in a shrunken frame

    def __post_init__(self) -> None:
        require_span("sensor.exposure", self.exposure, 10)
        require_span("sensor.contrast", self.contrast, 1.001)
        for each in fields(self)[2:]:
            require_share(f"sensor.{each.name}", getattr(self, each.name))


class Sensor:
    """One camera for each sample of a batch, with its exposure set for the `(B, C, 3, H, W)` light.

    Every shot that it takes has that exposure, and noise of its own.
    """

    def __init__(self, form: str, light: Tensor, settings: SensorSettings, rng: BatchRNG) -> None:
        colours, self.is_mosaic = FORMS[form]
        self.bayer = "RGGB" if form == "colour" else None
        self.rng = rng

        gains = rng.uniform(-1, 1, 4).transpose(1, 2)
        contrast = rng.uniform(*settings.contrast)
        leaky = torch.cat([torch.ones_like(contrast), contrast, contrast], dim=3)
        polarizers = analysers().to(rng.device, non_blocking=True) * leaky
        red, blue = (rng.uniform(0.4, 0.95) for _ in range(2))
        balance = torch.cat([red, torch.ones_like(red), blue], dim=1)
        balance = balance.where(rng.chance(settings.raw_colour), 1.0)[:, :colours]
        # `(B, C, 4, 3)`: each colour's and angle's response to (I, Q, U).
        self.response = polarizers * (1 + settings.imbalance * gains) * balance
        self.response = self.response * self._exposure(light, settings)

        self.black = rng.uniform(0, 0.03) * rng.chance(settings.black_level)
        full_well = FULL_WELL / rng.log_uniform(1, 16).where(rng.chance(settings.noisy), 1.0)
        self.full_well = full_well * rng.log_uniform(1, 64).where(rng.chance(settings.binned), 1)
        self.levels = torch.where(rng.chance(settings.eight_bit), 255.0, 4095.0)

    def _exposure(self, light: Tensor, settings: SensorSettings) -> Tensor:
        stride = max(1, min(light.shape[-2:]) // 16)
        samples = (self.response @ light[..., ::stride, ::stride].flatten(3)).flatten(1)
        spread, mean = (x.view(-1, 1, 1, 1) for x in torch.std_mean(samples, dim=1))
        ordinary = self.rng.uniform(*settings.exposure) / (mean + 3 * spread + 1e-8)
        rank = (self.rng.uniform(0.72, 0.97).view(-1, 1) * samples.shape[1]).long()
        saturating = samples.sort().values.gather(1, rank).view_as(mean) + 1e-8
        return ordinary.where(~self.rng.chance(settings.clipped), 1 / saturating)

    def level(self, light: Tensor) -> Tensor:
        """`(B, C, H, W)`: the mean of the four angles at every pixel, without noise or limit."""
        return light[:, :, 0] * self.response[..., :1].mean(2, keepdim=True)

    def planes(self, light: Tensor) -> Tensor:
        """`(B, 4 C, h, w)`: each colour's angles at the planes' size, without noise or limit."""
        return self._angles(F.avg_pool3d(light, (1, 2, 2)) if self.is_mosaic else light).flatten(
            1, 2
        )

    def shoot(self, light: Tensor, black: Tensor | float) -> Frames:
        samples = self._sample(light)
        electrons = (samples.flatten(1, 2) * self.full_well).clamp_min_(0)
        noise = (electrons + READ_NOISE**2).sqrt_() * self.rng.normal(*electrons.shape[1:])
        codes = ((electrons + noise) / self.full_well + black).clamp_(0, 1).mul_(self.levels)
        values = codes.round_().div_(self.levels).view_as(samples)
        return Frames(values, SONY_LAYOUT if self.is_mosaic else None, self.bayer)

    def _angles(self, light: Tensor) -> Tensor:
        return (self.response @ light.flatten(3)).unflatten(3, light.shape[-2:])

    def _sample(self, light: Tensor) -> Tensor:
        if not self.is_mosaic:
            return self._angles(light)
        planes = (split_mosaic(light) * self.response.mT[..., None, None]).sum(2)
        if not self.bayer:
            return planes
        row, column = (torch.arange(side, device=light.device) % 2 for side in planes.shape[-2:])
        return planes.gather(1, (row[:, None] + column).expand_as(planes[:, :1]))
