"""Training batches from stored examples: crops, flips and turns, and remixed layers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from polrr.data.batch import Batch, join_batches, well_exposed
from polrr.data.cache import CachedDataset, to_float
from polrr.data.example import Example, Layers
from polrr.polarization.frames import Frames
from polrr.polarization.mosaic import debayer
from polrr.polarization.symmetry import SYMMETRIES, Symmetry
from polrr.utils.errors import UserError, require, require_share
from polrr.utils.hashing import derive_rng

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


class _Pick(NamedTuple):
    example: Example
    # The example whose reflection replaces this one's.
    other: Example | None
    symmetry: Symmetry
    rng: np.random.Generator


@dataclass
class StoredSamples:
    """An endless stream of epochs, in which a sample depends on (seed, epoch, index) alone.

    A sample has one colour, drawn at random, unless the model takes `all_colours`. It stays a
    mosaic for a model of `sensor_resolution`, except when it is subsampled.
    """

    dataset: CachedDataset
    augmentation: Augmentation
    seed: int
    all_colours: bool = False
    sensor_resolution: bool = False
    # The targets that the loss names.
    wanted: Collection[str] = ()

    def draw(self, step: int, positions: Sequence[int]) -> Batch:
        """The samples at these places in the stream, cropped to the size of the smallest."""
        subsampled = derive_rng(self.seed, "scale", step).random() < self.augmentation.subsample
        picks = [self._pick(position) for position in positions]
        sizes = [each.mixed.size for pick in picks for each in pick[:2] if each]
        height, width = (min(self.augmentation.crop, *sides) for sides in zip(*sizes, strict=True))
        # The step decides as much of the symmetry as a batch must share.
        shared = self._symmetry(derive_rng(self.seed, "symmetry", step))
        if self.sensor_resolution:
            picks = [pick._replace(symmetry=shared) for pick in picks]
        elif height != width:
            picks = [
                pick._replace(symmetry=_as_upright_as(shared, pick.symmetry)) for pick in picks
            ]
        stride = 2 if subsampled else 1
        return join_batches([self._sample(pick, height, width, stride) for pick in picks])

    def _pick(self, position: int) -> _Pick:
        count = len(self.dataset)
        epoch, place = divmod(position, count)
        index = int(_shuffled(self.seed, epoch, count)[place])
        rng = derive_rng(self.seed, "sample", epoch, index)
        remixed = rng.random() < self.augmentation.remix
        other = self.dataset[int(rng.integers(count))] if remixed else None
        return _Pick(self.dataset[index], other, self._symmetry(rng), rng)

    def _symmetry(self, rng: np.random.Generator) -> Symmetry:
        return SYMMETRIES[rng.integers(len(SYMMETRIES)) if self.augmentation.flips_and_turns else 0]

    def _sample(self, pick: _Pick, height: int, width: int, stride: int) -> Batch:
        name, known = pick.example.name, None
        layers = self._window(pick.example, height, width, stride, pick.rng)
        if pick.other:
            front = self._window(pick.other, height, width, stride, pick.rng)
            if front["mixed"].form == layers["mixed"].form:
                name = f"{name} with the reflection of {pick.other.name}"
                layers, known = _remix(name, layers, front, pick.rng)
        if pick.symmetry != SYMMETRIES[0]:
            layers = {key: _turned(layer, pick.symmetry) for key, layer in layers.items()}
        batch = Batch.of_layers(name, layers, self.wanted)
        if known is None:
            return batch
        return replace(batch, mask=batch.mask * pick.symmetry.of_image(known))

    def _window(
        self, example: Example, height: int, width: int, stride: int, rng: np.random.Generator
    ) -> Layers:
        """A random crop. Only its pixels are read from the disk, and developed."""
        rows, columns = example.mixed.size
        top, left = int(rng.integers(rows - height + 1)), int(rng.integers(columns - width + 1))
        if self.sensor_resolution and stride == 1:
            if example.mixed.bayer:  # Even offsets keep the pattern, which a batch must share.
                top, left = top - top % 2, left - left % 2
            return example.map(lambda part: to_float(part.crop(top, left, height, width))).layers()
        colour = int(rng.integers(example.mixed.colours))
        colours = slice(None) if self.all_colours else slice(colour, colour + 1)

        def planes(part: Frames) -> Frames:
            if not part.bayer:
                samples = part.crop(top, left, height, width).samples
                return to_float(Frames(samples[:, colours, :, ::stride, ::stride]))
            # With the neighbours that the window's edge is interpolated from.
            up, back = min(top, 1), min(left, 1)
            wider = to_float(part.crop(top - up, left - back, height + 2, width + 2))
            developed = debayer(wider.samples[0, 0], wider.bayer or "", "RGB"[colours])[None]
            return Frames(developed[..., up : up + height : stride, back : back + width : stride])

        return example.map(planes).layers()


@lru_cache(maxsize=2)
def _shuffled(seed: int, epoch: int, count: int) -> NDArray[np.int64]:
    return derive_rng(seed, "order", epoch).permutation(count)


def _as_upright_as(model: Symmetry, symmetry: Symmetry) -> Symmetry:
    """`symmetry`, turned by a quarter if only one of the two exchanges height and width."""
    return Symmetry(symmetry.mirror, symmetry.turns // 2 * 2 + model.turns % 2)


def _turned(layer: Frames, symmetry: Symmetry) -> Frames:
    is_picture = layer.samples.shape[2] == 1
    return layer.map(symmetry.of_image) if is_picture else layer.turned(symmetry)


def _remix(
    name: str, behind: Layers, front: Layers, rng: np.random.Generator
) -> tuple[Layers, Tensor]:
    """M = a R + b T from the layers of two examples, and where both of those are known."""
    parts = front.get("reflection"), behind["transmission"]
    if any(part is None or part.samples.shape[2] != 4 for part in parts):
        raise UserError(
            f"augment.remix needs all four angles of R and of T, and {name} lacks them. Set"
            " augment.remix=0."
        )
    a, b = rng.uniform(LEAST_REMIX_GAIN, 1, 2).tolist()
    reflection = front["reflection"].map(lambda samples: a * samples)
    transmission = behind["transmission"].map(lambda samples: b * samples)
    mixed = transmission.map(lambda samples: (samples + reflection.samples).clamp_(0, 1))
    # T is unknown where its own M saturated, and so is R where it did itself.
    known = well_exposed(behind["mixed"]) * well_exposed(front["reflection"])
    return {"mixed": mixed, "reflection": reflection, "transmission": transmission}, known
