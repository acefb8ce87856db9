"""A polarization sensor: imperfect polarizers, exposure, noise, saturation and quantization."""

from dataclasses import dataclass

import torch
from torch import Tensor

from polrr.errors import require_share, require_span
from polrr.polarization.stokes import analysers
from polrr.simulation.dice import Dice

# Electrons at saturation, and of read noise, in the range of Sony's IMX250.
FULL_WELL = 10_000
READ_NOISE = 2.5


@dataclass
class SensorSettings:
    # The level, where 1 saturates, of the mean plus three standard deviations: (low, high).
    exposure: tuple[float, float] = (0.25, 1.05)
    imbalance: float = 0.02  # each angle's gain is off by up to this much
    eight_bit: float = 0.0  # share of samples stored with 8 bits; the others have 12
    noisy: float = 0.0  # share of samples shot at up to 16 times the gain
    binned: float = 0.0  # share of samples with up to 64 times the light, as in a shrunken frame

    def __post_init__(self) -> None:
        require_span("sensor.exposure", self.exposure, 10)
        for name in ("imbalance", "eight_bit", "noisy", "binned"):
            require_share(f"sensor.{name}", getattr(self, name))


def polarizers(settings: SensorSettings, dice: Dice) -> Tensor:
    """`(B, 4, 3)`: each angle's response to (I, Q, U), with its own gain and some leakage."""
    gains = torch.cat([dice.uniform(-1, 1) for _ in range(4)], dim=1)[:, :, 0]
    contrast = dice.uniform(0.93, 1)[:, 0]
    response = torch.cat([torch.ones_like(contrast), contrast, contrast], dim=2)
    return (
        analysers().to(dice.device, non_blocking=True) * response * (1 + settings.imbalance * gains)
    )


def photograph(
    mixed: Tensor, reflection: Tensor, settings: SensorSettings, dice: Dice
) -> tuple[Tensor, Tensor]:
    """Shoot M and R, `(B, 4, H, W)` in any unit, with the same exposure and separate noise."""
    spread, mean = torch.std_mean(mixed[..., ::4, ::4], dim=(1, 2, 3), keepdim=True)
    exposure = dice.uniform(*settings.exposure) / (mean + 3 * spread + 1e-8)
    full_well = FULL_WELL / dice.log_uniform(1, 16).where(dice.chance(settings.noisy), 1.0)
    full_well = full_well * dice.log_uniform(1, 64).where(dice.chance(settings.binned), 1.0)
    levels = torch.where(dice.chance(settings.eight_bit), 255.0, 4095.0)

    def shoot(light: Tensor) -> Tensor:
        electrons = (light * (exposure * full_well)).clamp_min(0)
        noise = (electrons + READ_NOISE**2).sqrt() * dice.normal(*light.shape[1:])
        return ((electrons + noise) / full_well).clamp(0, 1).mul(levels).round() / levels

    # Where there is no glass there is nothing to shoot, and so no read noise either.
    return shoot(mixed), shoot(reflection) * (reflection > 0)
