"""One view as the sensor gave it, with all that it takes to decode it to linear light."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from polrr.camera.header import Header
from polrr.camera.levels import Scale, find_scale, sample_rows
from polrr.camera.patterns import PATCH, is_quad_view, quadrants, spread_patches
from polrr.camera.settings import HALFWAY, Camera
from polrr.polarization.frames import Frames
from polrr.polarization.mosaic import Layout
from polrr.polarization.stokes import ANGLES, from_angles
from polrr.utils.errors import UserError

# The scale is found from about this many values.
SAMPLE_SIZE = 2**20
# Rows that are decoded at a time, so that a large stack needs no second copy.
STRIP = 64
QUAD_VIEW = (
    "looks like a quad view, four angle images side by side. Set camera.quad_view=true, and"
    " camera.layout to the angles of its tiles in reading order."
)
OTHER_FORMS = (
    "Give the camera's raw mosaic, or three or more angle images (x_000, x_045, x_090; for names"
    f" that hold no angle, set camera.angles=[0,45,90]). {HALFWAY}"
)


@dataclass(frozen=True)
class DecodeSettings:
    """How a frame's values become light, and where its angles lie."""

    form: Literal["mosaic", "quad view", "stack"]
    # The angles of a tile or of the quadrants in reading order, or those of a stack's images.
    angles: tuple[float, ...]
    bayer: str | None
    black: float
    white: float
    gamma: float | Literal["sRGB"]

    @property
    def layout(self) -> Layout | None:
        """Where each angle lies in a mosaic's tile. None for stacks and quad views."""
        return tuple(map(int, self.angles)) if self.form == "mosaic" else None

    @property
    def is_fitted(self) -> bool:
        """Whether the four planes are derived from other angles, and not measured."""
        return tuple(sorted(angle % 180 for angle in self.angles)) != ANGLES

    def linear(self, values: NDArray[Any]) -> Tensor:
        """Any slice of a frame's values as float32 light from 0 to 1, in the same shape."""
        if self.gamma != 1 and values.dtype in (np.uint8, np.uint16):
            return torch.from_numpy(_table(self, values.dtype).take(values))
        return torch.from_numpy(self._compute(values))

    def _compute(self, values: NDArray[Any]) -> NDArray[np.float32]:
        light = values.astype(np.float32, order="C")
        if self.black:
            light -= self.black
        light /= self.white - self.black
        if self.black or values.dtype.kind != "u" or np.iinfo(values.dtype).max > self.white:
            np.clip(light, 0, 1, out=light)
        if self.gamma == "sRGB":
            return np.where(light <= 0.04045, light / 12.92, ((light + 0.055) / 1.055) ** 2.4)
        return light if self.gamma == 1 else light**self.gamma


@lru_cache(maxsize=8)
def _table(settings: DecodeSettings, dtype: np.dtype[Any]) -> NDArray[np.float32]:
    """The light of every value, since looking it up is far quicker than a power."""
    return settings._compute(np.arange(2 ** (8 * dtype.itemsize)))


@dataclass(frozen=True)
class RawFrame:
    """`values` is `(H, W)` or `(H, W, 3)`, with a first axis of angles for a stack.

    It may be strided, read-only or of odd size.
    """

    values: NDArray[Any]
    settings: DecodeSettings
    scale: Scale
    header: Header
    # What messages call it.
    source: str
    # How it was read, followed by what was assumed and what was done to it.
    read_as: str = ""

    @classmethod
    def of(
        cls,
        values: NDArray[Any],
        angles: tuple[float, ...],
        header: Header,
        camera: Camera,
        source: str,
        scale: Scale | None = None,
    ) -> RawFrame:
        """`angles` is empty where one image holds the whole view."""
        image = values[0] if angles else values
        form: Any = "stack" if angles else "quad view" if camera.quad_view else "mosaic"
        if min(image.shape[:2]) < 4:
            raise UserError(f"{source} is under 4 pixels a side. Check that it is a whole capture.")
        if form == "mosaic":
            _require_mosaic_form(image, header, source)
        scale = scale or find_scale(sample_rows(values, SAMPLE_SIZE), header, camera, source)
        if camera.black_level >= scale.white:
            raise UserError(
                f"camera.black_level={camera.black_level:g} is not below white in {source}"
                f" ({scale.description}). Give it in the file's own values."
            )
        bayer = camera.bayer if image.ndim == 2 else None
        gamma: Any = camera.gamma or ("sRGB" if header.is_srgb else 1)
        settings = DecodeSettings(
            form, angles or camera.layout, bayer, camera.black_level, scale.white, gamma
        )
        return cls(values, settings, scale, header, source).with_scale(scale)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of each angle's image."""
        return self._images()[0].shape

    def with_scale(self, scale: Scale) -> RawFrame:
        settings = replace(self.settings, white=scale.white)
        image = self.values[0] if settings.form == "stack" else self.values
        read_as = _describe(image, settings, scale)
        return replace(self, settings=settings, scale=scale, read_as=read_as)

    def with_note(self, note: str | None) -> RawFrame:
        return replace(self, read_as=f"{self.read_as}. {note}") if note else self

    def frames(self) -> Frames:
        """A batch of one."""
        return Frames(self._planes(self._images())[None], self.settings.layout, self.settings.bayer)

    def patchwork(self) -> Tensor:
        """`(C, 4, H, W)` planes of bounded size, made of patches from all over the frame."""
        images, side = self._images(), PATCH // 2
        if min(images[0].shape[:2]) >= side:
            patches = [spread_patches(image, side) for image in images]
            images = [each.reshape(len(each) * side, -1, *each.shape[4:]) for each in patches]
        return self._planes(images)

    def _images(self) -> list[NDArray[Any]]:
        """A view of each angle. A mosaic's odd last row or column is dropped."""
        if self.settings.form == "stack":
            return list(self.values)
        if self.settings.form == "quad view":
            return quadrants(self.values)
        height, width = (side // 2 * 2 for side in self.values.shape)
        return [self.values[y:height:2, x:width:2] for y in (0, 1) for x in (0, 1)]

    def _planes(self, images: list[NDArray[Any]]) -> Tensor:
        settings = self.settings
        if not settings.is_fitted:
            images = [images[index] for index in np.argsort(np.mod(settings.angles, 180))]
        images = [np.atleast_3d(image).transpose(2, 0, 1) for image in images]
        colours, height, width = images[0].shape
        planes = torch.empty(colours, len(ANGLES), height, width, dtype=torch.float32)
        for top in range(0, height, STRIP):
            light = torch.stack([settings.linear(x[:, top : top + STRIP]) for x in images], dim=1)
            fitted = from_angles(light, settings.angles) if settings.is_fitted else light
            planes[:, :, top : top + STRIP] = fitted
        return planes


def _require_mosaic_form(image: NDArray[Any], header: Header, source: str) -> None:
    if image.ndim == 3 and is_quad_view(image):
        raise UserError(f"{source} {QUAD_VIEW}")
    if image.ndim == 3:
        raise UserError(
            f"{source} is an ordinary colour image, which holds no polarization. {OTHER_FORMS}"
        )
    if header.lossy:
        raise UserError(
            f"{source} is a JPEG, and its compression mixes the angles of a mosaic. No setting"
            " undoes that: save the capture as PNG, TIFF or raw."
        )


def _describe(image: NDArray[Any], settings: DecodeSettings, scale: Scale) -> str:
    height, width, *channels = image.shape
    colour = f"{settings.bayer} colour" if settings.bayer else "RGB" if channels else "mono"
    form: str = settings.form
    if form == "stack":
        form += f" of {'/'.join(f'{angle:g}' for angle in settings.angles)} degrees"
    gamma = settings.gamma
    curve = gamma if gamma == "sRGB" else "linear" if gamma == 1 else f"gamma {gamma:g}"
    doubt = ". The bit depth is assumed: if it is wrong, set camera.bit_depth" * scale.is_assumed
    return f"{width}x{height} {colour} {form}, {scale.description}, {curve}{doubt}"
