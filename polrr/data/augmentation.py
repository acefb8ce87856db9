"""Training samples from stored triples: crops, flips and turns, and remixed layers."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from polrr.data.batch import Batch
from polrr.data.cache import TripleStore, to_float
from polrr.errors import require, require_share
from polrr.polarization.stokes import exposure_mask, mean_of_angles
from polrr.polarization.symmetry import SYMMETRIES
from polrr.seeding import derive_rng

# Below this, a layer is too faint to learn from.
LEAST_REMIX_GAIN = 0.2


@dataclass
class Augmentation:
    crop: int
    subsample: float
    flips_and_turns: bool
    remix: float

    def __post_init__(self) -> None:
        require(self.crop >= 8, "augment.crop", self.crop, "8 or more")
        require_share("augment.subsample", self.subsample)
        require_share("augment.remix", self.remix)


@dataclass
class Samples:
    """An endless stream of epochs, in which a sample depends on (seed, epoch, index) alone."""

    store: TripleStore
    augmentation: Augmentation
    seed: int

    def stride(self, step: int) -> int:
        """Drawn once a step, so that the images of a batch share a scale."""
        return (
            2 if derive_rng(self.seed, "scale", step).random() < self.augmentation.subsample else 1
        )

    def draw(self, position: int, stride: int) -> Batch:
        epoch, place = divmod(position, len(self.store))
        index = int(_shuffled(self.seed, epoch, len(self.store))[place])
        rng = derive_rng(self.seed, "sample", epoch, index)
        name = self.store.scenes[index].name
        window = self._window(index, stride, rng)
        if rng.random() < self.augmentation.remix:
            other = int(rng.integers(len(self.store)))
            name = f"{name} with the reflection of {self.store.scenes[other].name}"
            mixed, reflection, transmission = _remix(window, self._window(other, stride, rng), rng)
        else:
            mixed = to_float(window[0])
            # Summing the angles first saves memory traffic, which is most of a sample's cost.
            sums = window[1:].sum(1, np.float32, keepdims=True)
            reflection, transmission = to_float(sums).div_(4)
        if self.augmentation.flips_and_turns:
            symmetry = SYMMETRIES[rng.integers(len(SYMMETRIES))]
            mixed = symmetry.of_planes(mixed)
            reflection, transmission = map(symmetry.of_image, (reflection, transmission))
        return Batch(mixed[None], reflection[None], transmission[None], [name])

    def _window(self, index: int, stride: int, rng: np.random.Generator) -> NDArray[np.uint16]:
        """A random crop of one colour channel, `(3, 4, h, w)`, not yet read from the disk."""
        triple = self.store[index]
        crop = self.augmentation.crop
        top, left = (rng.integers(max(side - crop, 0) + 1) for side in triple.shape[-2:])
        channel = rng.integers(triple.shape[1])
        return triple[:, channel, :, top : top + crop : stride, left : left + crop : stride]


@lru_cache(maxsize=2)
def _shuffled(seed: int, epoch: int, count: int) -> NDArray[np.int64]:
    return derive_rng(seed, "order", epoch).permutation(count)


def _remix(
    behind: NDArray[np.uint16], front: NDArray[np.uint16], rng: np.random.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """M = a R + b T, from the reflection of one scene and the transmission of another."""
    height, width = np.minimum(behind.shape[-2:], front.shape[-2:])
    source, _, transmission = to_float(behind[..., :height, :width])
    reflection = to_float(front[1, :, :height, :width])
    # T is unknown where its own M saturated, and so is R where it did itself.
    known = exposure_mask(source) * exposure_mask(reflection)
    a, b = rng.uniform(LEAST_REMIX_GAIN, 1, 2).tolist()
    reflection, transmission = a * reflection, b * transmission
    mixed = (reflection + transmission + (1 - known)).clamp_(0, 1)
    return mixed, mean_of_angles(reflection), mean_of_angles(transmission)
