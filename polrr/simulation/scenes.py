"""Procedural scenes with polarization of their own, as `(3, S, S)` Stokes images of mean 1."""

from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from polrr.simulation.layouts import SceneLayout

Image = NDArray[np.float32]
# Q + iU, in which turning the angle of polarization is a multiplication.
Polarized = NDArray[Any]


def procedural_scene(size: int, rng: np.random.Generator) -> Tensor:
    surfaces = _Surfaces(SceneLayout(size, rng), rng)
    matte = surfaces.matte_light()
    gloss = surfaces.highlights() * matte.mean()
    polarized = surfaces.matte_polarization(matte) + surfaces.gloss_polarization() * gloss
    level = (matte + gloss).mean()
    return _finish((matte + gloss) / level, polarized / level, rng)


class _Surfaces:
    """Random materials for a layout. Arrays of length `count` hold a value for each surface."""

    def __init__(self, layout: SceneLayout, rng: np.random.Generator) -> None:
        self.labels, self.size, self.rng = layout.labels, layout.size, rng
        self.count = count = len(layout.surfaces)
        kinds = np.array([surface.kind for surface in layout.surfaces])
        self.sky, self.rough = kinds == "sky", kinds == "rough"
        self.pipe, self.round = kinds == "pipe", kinds == "round"

        # Each pixel's place on its surface: real along the surface's axis, and 1 long at the rim.
        pixels = np.linspace(0, 1, self.size, dtype=np.float32)
        centres = np.array([complex(surface.x, surface.y) for surface in layout.surfaces])
        axes = [rng.uniform(0, np.pi) if s.axis is None else s.axis for s in layout.surfaces]
        self.axis = np.exp(1j * np.array(axes))
        to_surface = 1 / self.axis / np.array([surface.radius for surface in layout.surfaces])
        place = (pixels + 1j * pixels[:, None] - self.spread(centres)) * self.spread(to_surface)
        place.real *= self.spread(~self.pipe)
        self.place = place / np.maximum(np.abs(place), 1)

        self.albedo = rng.normal(0, rng.uniform(0.3, 1.1), count)
        self.albedo[self.sky] = rng.uniform(0, 2.5)
        # Windows, lamps and sunlit walls: what shows in a real reflection is mostly these.
        lit = (rng.random(count) < rng.choice([0, 0.1, 0.3])) & ~self.sky
        self.brightness = self.albedo + lit * rng.uniform(1, 2.8)

    def spread(self, per_surface: NDArray[Any]) -> NDArray[Any]:
        dtype = np.complex64 if np.iscomplexobj(per_surface) else np.float32
        return np.take(per_surface.astype(dtype), self.labels)

    def matte_light(self) -> Image:
        rng, count, spread = self.rng, self.count, self.spread
        curved = self.round | self.pipe
        slope = _complex_normal(rng, count) * np.where(curved, 0.45, rng.uniform(0.03, 0.3))
        grain = np.where(self.rough, rng.uniform(0.15, 0.8, count), rng.exponential(0.07, count))
        mottle = rng.exponential(np.where(self.rough, 0.25, 0.1))
        shading = spread(self.brightness) + (spread(slope) * self.place).real
        shading += spread(grain * ~self.sky) * _fractal(self.size, rng, rng.uniform(-0.2, 0.4))
        shading += spread(mottle) * _fractal(self.size, rng, rng.uniform(0.5, 1.3))
        shading += rng.uniform(0, 0.45) * _smooth(self.size, rng, rng.integers(2, 7))
        return np.exp(shading)

    def matte_polarization(self, light: Image) -> Polarized:
        rng, count, spread = self.rng, self.count, self.spread
        # Umov's law: the darker a surface, the more its light is polarized.
        umov = np.exp(rng.normal(0, 0.7, count) - rng.uniform(0, 0.6) * self.albedo)
        degree = _log_uniform(rng, 0.015, 0.15) * umov
        degree = np.where(rng.random(count) < 0.03, rng.uniform(0.1, 0.7, count), degree)
        degree[self.sky] = _log_uniform(rng, 0.01, 0.4)

        curved = self.round | self.pipe
        direction = np.exp(1j * rng.normal(0, rng.uniform(0.3, 2.5), count))
        rim = curved * rng.choice([-1.5, 1.5], count) * self.axis**2
        drift = rng.exponential(0.3, count) * _complex_normal(rng, count)
        speckle = self.rough * rng.uniform(0, 1) * _complex_normal(rng, count)
        pattern = spread(direction * np.where(curved, 0.3, 1)) + spread(rim) * self.place**2
        pattern += spread(drift) * self.place.real + spread(speckle) * _fractal(self.size, rng, 0.3)
        # The polarized part comes off the surface, and so follows its texture only in part.
        follows = spread(np.where(self.sky, 1, rng.uniform(0.2, 1, count)))
        level = spread(np.exp(self.brightness))
        return spread(degree.clip(max=0.8)) * pattern * level * (light / level) ** follows

    def highlights(self) -> Image:
        """A soft band of specular light on some surfaces, in units of the scene's mean."""
        rng, count, spread = self.rng, self.count, self.spread
        chance = rng.choice([0.05, 0.3, 0.6]) * np.where(self.round | self.pipe, 1.5, 0.6)
        glossy = (rng.random(count) < chance) & ~self.sky
        across = self.place.imag - spread(rng.uniform(-0.9, 0.9, count))
        distance = across**2 + (self.place.real * spread(rng.uniform(0, 1, count))) ** 2
        band = 1 / (1 + distance * spread(rng.uniform(1, 5, count) ** 2)) ** 2
        strength = glossy * rng.exponential(_log_uniform(rng, 0.5, 4), count)
        return spread(strength) * band * np.exp(0.3 * _fractal(self.size, rng, 0.6))

    def gloss_polarization(self) -> Polarized:
        degree = _log_uniform(self.rng, 0.05, 0.4) * np.exp(self.rng.normal(0, 0.5, self.count))
        return self.spread(degree.clip(max=0.9) * self.axis**2)


def scene_from_photograph(linear: Image, rng: np.random.Generator) -> Tensor:
    """Give a square, linear photograph a plausible polarization that follows its regions."""
    size = len(linear)
    intensity = linear / max(float(linear.mean()), 1e-6) + np.float32(0.01)
    tone = np.log(cv2.GaussianBlur(intensity, (0, 0), rng.uniform(0.5, size / 60)))
    phase = rng.normal(0, 1) * tone + rng.uniform(0, 2) * _smooth(size, rng, rng.integers(2, 9))
    strength = 0.7 * _smooth(size, rng, rng.integers(2, 9)) - rng.uniform(0, 0.8) * tone
    polarized = _log_uniform(rng, 0.01, 0.12) * np.exp(strength + 1j * phase) * intensity
    return _finish(intensity, polarized, rng)


def _finish(intensity: Image, polarized: Polarized, rng: np.random.Generator) -> Tensor:
    """Add what does not belong to one surface: haze, light along contours, and the lens's blur."""
    size = len(intensity)
    haze = _log_uniform(rng, 0.005, 0.4) * np.exp(0.4 * _smooth(size, rng, 3))
    haze_polarization = complex(_complex_normal(rng, 1)[0]) * _log_uniform(rng, 0.01, 0.25)
    intensity, polarized = intensity + haze, polarized + haze * haze_polarization
    polarized += rng.exponential(0.012) * intensity * (_smooth(size, rng, 3) + 0j)
    contours = rng.exponential(0.5) * _complex_normal(rng, 2)
    for weight, gradient in zip(contours, np.gradient(intensity), strict=True):
        polarized += complex(weight) * gradient
    polarized *= np.minimum(1, 0.95 * intensity / (np.abs(polarized) + 1e-9))
    scene = np.dstack([intensity, polarized.real, polarized.imag]).astype(np.float32)
    out_of_focus = rng.random() < 0.1
    sigma = size * rng.uniform(0.004, 0.012) if out_of_focus else _log_uniform(rng, 0.5, 1.4)
    blurred = cv2.GaussianBlur(scene, (0, 0), sigma)
    return torch.from_numpy(blurred / intensity.mean()).permute(2, 0, 1)


def _smooth(size: int, rng: np.random.Generator, cells: int | np.integer) -> Image:
    """Noise of about unit variance with `cells` bumps across the image."""
    coarse = rng.standard_normal((cells, cells), np.float32)
    return np.asarray(cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC), np.float32)


def _fractal(size: int, rng: np.random.Generator, falloff: float) -> Image:
    """Unit-variance noise whose amplitude falls by 2^falloff with each finer octave."""
    stretch = np.exp(rng.normal(0, 0.4))
    noise: NDArray[Any] = np.zeros((2, 2), np.float32)
    cells = 4
    while cells < size:
        shape = (max(2, min(size, int(cells / stretch))), max(2, min(size, int(cells * stretch))))
        octave = rng.standard_normal(shape, np.float32) * np.float32(cells**-falloff)
        noise = cv2.resize(noise, shape[::-1], interpolation=cv2.INTER_CUBIC) + octave
        cells *= 2
    noise = cv2.resize(noise, (size, size), interpolation=cv2.INTER_CUBIC)
    return np.asarray((noise - noise.mean()) / noise.std(), np.float32)


def _complex_normal(rng: np.random.Generator, count: int) -> NDArray[np.complex128]:
    return rng.normal(size=count) + 1j * rng.normal(size=count)


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
