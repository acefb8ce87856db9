"""What the surfaces of a layout are made of, and so which light leaves them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polrr.simulation.layouts import SceneLayout
from polrr.simulation.noise import (
    Image,
    complex_normal,
    fractal_field,
    log_uniform,
    random_colours,
    smooth_field,
)


@dataclass
class Light:
    """`(3, S, S)` RGB images of I, and of Q + iU, in which a turn is a multiplication."""

    intensity: Image
    polarized: NDArray[Any]

    def __add__(self, other: Light) -> Light:
        return Light(self.intensity + other.intensity, self.polarized + other.polarized)


class Materials:
    """Random materials for a layout. Arrays of length `count` hold a value for each surface."""

    def __init__(self, layout: SceneLayout, rng: np.random.Generator) -> None:
        self.labels, self.size, self.rng = layout.labels, layout.size, rng
        self.count = count = len(layout.surfaces)
        kinds = np.array([surface.kind for surface in layout.surfaces])
        self.sky, self.rough, self.screen = kinds == "sky", kinds == "rough", kinds == "screen"
        self.backdrop, self.curved = kinds == "backdrop", np.isin(kinds, ("round", "pipe"))

        # Each pixel's place on its surface: real along the surface's axis, and 1 long at the rim.
        pixels = np.linspace(0, 1, self.size, dtype=np.float32)
        self.position = pixels + np.complex64(1j) * pixels[:, None]
        centres = np.array([complex(surface.x, surface.y) for surface in layout.surfaces])
        axes = [rng.uniform(0, np.pi) if s.axis is None else s.axis for s in layout.surfaces]
        self.axis = np.exp(1j * np.array(axes))
        to_surface = 1 / self.axis / np.array([surface.radius for surface in layout.surfaces])
        place = (self.position - self.spread(centres)) * self.spread(to_surface)
        place.real *= self.spread(kinds != "pipe")
        self.place = place / np.maximum(np.abs(place), 1)

        self.albedo = rng.normal(0, rng.uniform(0.25, 0.9), count)
        self.albedo[self.sky] = rng.uniform(0.2, 2)
        self.albedo[self.backdrop] = rng.uniform(0, 1.2)
        # Windows, lamps and sunlit walls: what shows in a real reflection is often these.
        lit = (rng.random(count) < rng.choice([0, 0, 0, 0.1, 0.25])) & ~self.sky
        self.brightness = self.albedo + lit * rng.uniform(0.7, 2.5)
        self.grain = fractal_field(self.size, rng, rng.uniform(-0.2, 0.4))
        self.mottle = fractal_field(self.size, rng, rng.uniform(0.5, 1.3))

    def spread(self, per_surface: NDArray[Any]) -> NDArray[Any]:
        """From `(..., count)` to `(..., S, S)`."""
        dtype = np.complex64 if np.iscomplexobj(per_surface) else np.float32
        return np.take(per_surface.astype(dtype), self.labels, axis=-1)

    def matte(self) -> Light:
        """Light from within the surfaces: it has their colour, and is weakly polarized."""
        rng, count, spread = self.rng, self.count, self.spread
        textured = ~self.backdrop * log_uniform(rng, 0.25, 1.6)
        slope = complex_normal(rng, count) * np.where(self.curved, 0.35, rng.uniform(0.03, 0.25))
        grain = np.where(self.rough, rng.uniform(0.1, 0.6, count), textured * 0.06)
        mottle = rng.exponential(np.where(self.rough, 0.2, 0.02 + textured * 0.08))
        shading = spread(self.brightness) + (spread(slope) * self.place).real
        shading += spread(grain * rng.uniform(0.3, 1.5, count)) * self.grain
        shading += spread(mottle) * self.mottle + self._patterns()
        shading += rng.uniform(0, 0.3) * smooth_field(self.size, rng, rng.integers(2, 7))
        grey = np.exp(shading) * spread(~self.sky)

        saturation = log_uniform(rng, 0.04, 0.5)
        colours = spread(random_colours(rng, count, saturation).T)
        blotches = np.roll(self.mottle, self.size // 3, 1) * spread(mottle) + shading * 0.1
        colours *= np.exp(np.log(random_colours(rng, 1, saturation)).T[..., None] * blotches)

        degree = log_uniform(rng, 0.008, 0.09) * np.exp(rng.normal(0, 0.7, count))
        degree = np.where(rng.random(count) < 0.02, rng.uniform(0.1, 0.5, count), degree)
        degree[self.backdrop] *= 0.4
        degree[self.screen] = rng.uniform(0.5, 1)
        direction = np.exp(1j * rng.normal(0, rng.uniform(0.2, 2.5), count))
        rim = self.curved * rng.choice([-1.5, 1.5], count) * self.axis**2
        drift = rng.exponential(0.3, count) * complex_normal(rng, count) * ~self.screen
        speckle = self.rough * rng.uniform(0, 1) * complex_normal(rng, count)
        pattern = spread(direction * np.where(self.curved, 0.3, 1)) + spread(rim) * self.place**2
        pattern += spread(drift) * self.place.real + spread(speckle) * self.grain.T
        # Umov's law: the darker a surface, or one of its colours, the more its light is polarized.
        follows = np.where(self.screen, 1, rng.uniform(0.2, 1, count))
        level = np.exp((self.brightness - rng.uniform(0, 1) * self.albedo) * (1 - follows))
        pattern *= spread(degree * level) * grey ** spread(follows)
        return Light(grey * colours, pattern * (1 + (colours - 1) * spread(follows)))

    def _patterns(self) -> Image:
        """Print, and the stripes of fences, cloth and blinds, down to a period of 2.5 pixels."""
        rng, count, spread = self.rng, self.count, self.spread
        eligible = ~self.backdrop * rng.choice([0.03, 0.1, 0.3])
        level = rng.uniform(0, 1.5) * np.exp(rng.normal(0, 0.3))
        marks = np.tanh(6 * (fractal_field(self.size, rng, 0.3) - level))
        printed = (rng.random(count) < eligible) * rng.normal(0, 0.4, count)
        period = np.exp(rng.uniform(np.log(2.5), np.log(24), count))
        aligned = np.where(rng.random(count) < 0.5, rng.choice([1, 1j], count), self.axis)
        stripes = np.cos((spread(2 * np.pi * self.size / period * aligned) * self.position).real)
        striped = (rng.random(count) < eligible / 2) * rng.uniform(0.1, 0.7, count)
        return spread(printed) * marks + spread(striped) * stripes

    def gloss(self, level: float) -> Light:
        """Light off the surfaces: a sheen and highlights, white and more strongly polarized."""
        rng, count, spread = self.rng, self.count, self.spread
        # Steel and lacquer, lit from one side, look more like a reflection than anything else does.
        shiny = rng.random() < 0.22
        chance = (0.7 if shiny else rng.choice([0.05, 0.3, 0.6])) * np.where(self.curved, 1.5, 0.6)
        glossy = (rng.random(count) < chance) & ~self.sky & ~self.backdrop
        across = self.place.imag - spread(rng.uniform(-0.9, 0.9, count))
        distance = across**2 + (self.place.real * spread(rng.uniform(0, 1, count))) ** 2
        band = 1 / (1 + distance * spread(rng.uniform(1, 5, count) ** 2)) ** 2
        highlight = glossy * rng.exponential(log_uniform(rng, 0.6 if shiny else 0.15, 2), count)
        sheen = glossy * rng.exponential(0.45 if shiny else 0.08, count)
        mirrored = rng.uniform(0, 0.35) * self.mottle.T + shiny * self._patterns()
        light = (spread(highlight) * band + spread(sheen)) * np.exp(mirrored) * level

        degree = log_uniform(rng, 0.4 if shiny else 0.08, 0.7) * np.exp(rng.normal(0, 0.45, count))
        common = np.exp(1j * rng.normal(rng.uniform(0, 2 * np.pi), 0.3, count))
        direction = np.where(rng.random(count) < rng.random(), common, self.axis**2)
        # Round a curved surface the polarization follows the contour, and grows toward it.
        turning = 1 + spread(self.curved * rng.uniform(0.2, 1, count)) * (-(self.place**2) - 1)
        polarized = spread(degree.clip(max=0.9) * direction) * turning * light
        return Light(light[None], polarized[None])

    def sky_light(self) -> Light:
        """Blue, polarized air. Clouds are brighter, white and unpolarized."""
        rng, size = self.rng, self.size
        height = self.position.imag
        blue = np.exp(np.array([-1, 0, 0.7], np.float32) * rng.uniform(0.1, 0.7))[:, None, None]
        air = (1 + (blue - 1) * (1 - rng.uniform(0, 0.8) * height)) * np.exp(
            rng.uniform(0, 0.7) * height + 0.05 * smooth_field(size, rng, 2)
        )
        degree = rng.uniform(0.1, 0.75) * np.exp(0.2 * smooth_field(size, rng, 2) - 0.3 * height)
        phase = rng.uniform(0, 2 * np.pi) + rng.exponential(0.12) * smooth_field(size, rng, 2)
        pattern = np.minimum(degree, 0.8) * np.exp(np.complex64(1j) * phase)

        density = fractal_field(size, rng, rng.uniform(0.7, 1.3)) + rng.uniform(-1.5, 0.8)
        cover = (1 + np.tanh(density * rng.uniform(0.8, 3))) / 2
        cloud = log_uniform(rng, 1, 3) * air.mean() * np.exp(rng.uniform(0.03, 0.25) * self.mottle)
        # The air in front of a cloud is still seen.
        clear = 1 - cover * rng.uniform(0.6, 1)
        level = self.spread(self.sky * np.exp(self.brightness) / 1.5)
        # Distant things lie behind some of the same air.
        veil = self.spread(~self.sky) * level.max() * rng.exponential(0.08)
        air_share = clear * level + veil
        return Light(air * air_share + cover * cloud * level, air * (air_share * pattern))
