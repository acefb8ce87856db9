"""From stored values to linear angle planes, once it is known how to read them."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from polrr.camera.header import Header
from polrr.camera.patterns import PATCH, quadrants, spread_patches
from polrr.polarization.frames import Frames
from polrr.polarization.mosaic import Layout
from polrr.polarization.stokes import ANGLES, from_angles


class Stored(NamedTuple):
    """A capture as its file or the camera holds it."""

    # `(H, W)` or `(H, W, 3)`. With `angles`, one such image for each, along a first axis.
    values: NDArray[Any]
    angles: tuple[float, ...] = ()
    header: Header = Header()
    # What messages call it.
    source: str = "The array"

    @property
    def image(self) -> NDArray[Any]:
        """The only one, or the first."""
        return self.values[0] if self.angles else self.values


@dataclass(frozen=True)
class Reading:
    """All that it takes to develop a frame. It holds for every frame of the same camera."""

    form: Literal["mosaic", "quad view", "stack"]
    # The angles of a tile or of the quadrants in reading order, or those of a stack's images.
    angles: tuple[float, ...]
    bayer: str | None
    black: float
    white: float
    gamma: float

    @property
    def layout(self) -> Layout | None:
        return tuple(map(int, self.angles)) if self.form == "mosaic" else None

    @property
    def is_fitted(self) -> bool:
        """Whether the four planes are derived from other angles, and not measured."""
        return tuple(sorted(angle % 180 for angle in self.angles)) != ANGLES

    def frames(self, values: NDArray[Any]) -> Frames:
        """A batch of one."""
        return Frames(self.develop(values)[None], self.layout, self.bayer)

    def develop(self, values: NDArray[Any]) -> Tensor:
        """`(C, 4, H, W)` from 0 to 1. `values`, which may be strided or read-only, is read once."""
        return self._develop(self._images(values))

    def linear(self, values: NDArray[Any]) -> Tensor:
        """Any slice of a frame's values as float32 light from 0 to 1, in the same shape."""
        light = np.empty(values.shape, np.float32)
        self._to_light(values, light)
        return torch.from_numpy(light)

    def sample(self, values: NDArray[Any]) -> Tensor:
        """The same, for a patchwork of bounded size from all over a large frame."""
        images = self._images(values)
        if min(images[0].shape[:2]) < PATCH // 2:
            return self._develop(images)
        patchworks = []
        for image in images:
            patches = spread_patches(image, PATCH // 2)
            patchworks.append(patches.reshape(len(patches) * PATCH // 2, -1, *image.shape[2:]))
        return self._develop(patchworks)

    def _images(self, values: NDArray[Any]) -> list[NDArray[Any]]:
        """A view of each angle. A mosaic's odd last row or column is dropped."""
        if self.form == "stack":
            return list(values)
        if self.form == "quad view":
            return quadrants(values)
        height, width = (side // 2 * 2 for side in values.shape)
        return [values[y:height:2, x:width:2] for y in (0, 1) for x in (0, 1)]

    def _develop(self, images: list[NDArray[Any]]) -> Tensor:
        if not self.is_fitted:
            by_angle = {
                angle % 180: image for angle, image in zip(self.angles, images, strict=True)
            }
            images = [by_angle[angle] for angle in ANGLES]
        height, width, colours = np.atleast_3d(images[0]).shape
        planes = np.empty((colours, len(images), height, width), np.float32)
        for index, image in enumerate(images):
            self._to_light(np.atleast_3d(image).transpose(2, 0, 1), planes[:, index])
        developed = torch.from_numpy(planes)
        return from_angles(developed, self.angles) if self.is_fitted else developed

    def _to_light(self, values: NDArray[Any], out: NDArray[np.float32]) -> None:
        is_counts = values.dtype in (np.uint8, np.uint16)
        if is_counts and self.gamma != 1:
            out[...] = _table(self, values.dtype)[values]
        else:
            fits = is_counts and not self.black and np.iinfo(values.dtype).max <= self.white
            self._compute(values, out, clip=not fits)

    def _compute(self, values: NDArray[Any], out: NDArray[np.float32], clip: bool = True) -> None:
        if self.black:
            values = np.subtract(values, self.black, out=out, dtype=np.float32)
        np.divide(values, self.white - self.black, out=out, dtype=np.float32)
        if clip:
            np.clip(out, 0, 1, out=out)
        if self.gamma != 1:
            np.power(out, self.gamma, out=out)


@lru_cache(maxsize=8)
def _table(reading: Reading, dtype: np.dtype[Any]) -> NDArray[np.float32]:
    """The light of every value, since looking it up is far quicker than a power."""
    table = np.empty(2 ** (8 * dtype.itemsize), np.float32)
    reading._compute(np.arange(len(table)), table)
    return table
