"""Scenes with polarization of their own: `(3, 3, S, S)` Stokes images of R, G and B, of mean 1."""

from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from polrr.simulation.layouts import SceneLayout
from polrr.simulation.materials import Light, Materials
from polrr.simulation.noise import Image, complex_normal, log_uniform, random_colours, smooth_field

# A photograph is divided into this many regions, each of one material.
REGIONS = 14


def procedural_scene(size: int, rng: np.random.Generator) -> Tensor:
    materials = Materials(SceneLayout(size, rng), rng)
    light = materials.matte()
    if materials.sky.any():
        light += materials.sky_light()
    return _finish(light + materials.gloss(float(light.intensity.mean())), rng)


def scene_from_photograph(linear: Image, rng: np.random.Generator) -> Tensor:
    """Give a linear `(3, S, S)` photograph a plausible polarization that follows its regions."""
    size = linear.shape[-1]
    # A camera's own processing adds contrast and colour that raw light does not have.
    relative: NDArray[Any] = linear / max(float(linear.mean()), 1e-6)
    intensity = (relative + 0.01) ** rng.uniform(0.65, 1.1)
    grey = intensity.mean(0)
    intensity = grey + (intensity - grey) * rng.uniform(0.4, 1)
    regions = _regions(intensity, rng)

    def spread(per_region: NDArray[Any]) -> NDArray[Any]:
        return np.tensordot(per_region.astype(np.complex64), regions, 1)

    degree = log_uniform(rng, 0.008, 0.09) * np.exp(rng.normal(0, 0.7, REGIONS))
    direction = np.exp(1j * rng.normal(0, rng.uniform(0.2, 2.5), REGIONS))
    # Umov's law: the darker a surface, the more its light is polarized.
    polarized = spread(degree * direction) * intensity ** rng.uniform(0.3, 1)

    # Gloss is the white part of the light. On a round surface its angle follows the contour.
    along_y, along_x = np.gradient(cv2.GaussianBlur(grey, (0, 0), size * rng.uniform(0.01, 0.04)))
    contour = (along_x + 1j * along_y) ** 2
    contour /= np.abs(contour) + np.median(np.abs(contour)) + 1e-12
    is_glossy = rng.random(REGIONS) < rng.choice([0, 0.1, 0.3, 0.6])
    gloss = is_glossy * rng.uniform(0.05, 0.45, REGIONS) * direction
    turning = 1 + spread(rng.random(REGIONS) < 0.4) * (contour - 1)
    polarized += spread(gloss) * turning * intensity.min(0) ** rng.uniform(0.5, 1)

    # Skylight is what blue has over red, high in the picture.
    air = (intensity[2] - intensity[0] - 0.05).clip(0) * np.linspace(2, -1, size).clip(0, 1)[
        :, None
    ]
    phase = rng.uniform(0, 2 * np.pi) + 0.15 * smooth_field(size, rng, 2)
    polarized += (rng.uniform(0, 0.8) * air * np.exp(1j * phase)).astype(np.complex64)
    return _finish(Light(intensity, polarized), rng)


def _regions(intensity: Image, rng: np.random.Generator) -> Image:
    """`(REGIONS, S, S)` weights that sum to 1, by likeness in tone, hue and place."""
    size = intensity.shape[-1]
    red, green, blue = (np.log(cv2.GaussianBlur(each, (0, 0), size / 150)) for each in intensity)
    place = np.indices((size, size), np.float32) * (rng.uniform(2, 6) / size)
    features = np.stack([green, 3 * (red - green), 3 * (blue - green), *place]).reshape(5, -1)
    centres = features[:, rng.integers(size * size, size=REGIONS)]
    likeness = (2 * centres.T @ features - np.square(centres).sum(0)[:, None]) * rng.uniform(1, 6)
    weights = np.exp((likeness - likeness.max(0)).clip(-30))
    return (weights / weights.sum(0)).reshape(REGIONS, size, size)


def _finish(light: Light, rng: np.random.Generator) -> Tensor:
    """Add what does not belong to one surface: haze, light along contours, and the lens."""
    size = light.intensity.shape[-1]
    veil = light.intensity.mean() * log_uniform(rng, 0.01, 0.6)
    haze = veil * np.exp(0.3 * smooth_field(size, rng, 3))
    intensity = light.intensity + haze
    polarized = light.polarized + haze * complex(
        complex_normal(rng, 1)[0] * log_uniform(rng, 0.005, 0.12)
    )
    # Lenses and sensors polarize a little themselves, and not alike in every colour.
    own = rng.exponential(0.008) * (complex_normal(rng, 1) + 0.4 * complex_normal(rng, 3))
    field = 1 + 0.5 * smooth_field(size, rng, 3)
    polarized += own.astype(np.complex64)[:, None, None] * (intensity * field)
    contours = rng.exponential(0.25) * complex_normal(rng, 2)
    for weight, gradient in zip(contours, np.gradient(intensity, axis=(1, 2)), strict=True):
        polarized += complex(weight) * gradient
    if rng.random() < 0.12:  # The brightest things are often matte white, and all alike.
        white = np.float32(np.quantile(intensity[:, ::8, ::8], rng.uniform(0.65, 0.97)))
        polarized *= (6 * (1 - intensity / white)).clip(0, 1)
        intensity = np.minimum(intensity, white)
    polarized *= np.minimum(1, 0.95 * intensity / (np.abs(polarized) + 1e-9))

    radius = np.linspace(-1, 1, size, dtype=np.float32) ** 2
    gain = np.exp(-rng.exponential(0.15) * (radius + radius[:, None]))
    gain = gain * random_colours(rng, 1, 0.15).reshape(3, 1, 1)
    gain /= (gain * intensity).mean()
    scene = np.stack([intensity, polarized.real, polarized.imag], axis=1) * gain[:, None]
    out_of_focus = rng.random() < 0.07
    sigma = size * rng.uniform(0.004, 0.012) if out_of_focus else log_uniform(rng, 0.4, 1.2)
    images = scene.astype(np.float32).reshape(9, size, size)
    blurred = np.stack([cv2.GaussianBlur(image, (0, 0), sigma) for image in images])
    return torch.from_numpy(blurred).unflatten(0, (3, 3))
