"""One view's files, and the values that they hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from polrr.camera.formats import decode, read_headers
from polrr.camera.frame import RawFrame
from polrr.camera.header import Header
from polrr.camera.images import as_image
from polrr.camera.settings import HALFWAY, Camera, distinct_angles
from polrr.polarization.stokes import ANGLES
from polrr.utils.errors import UserError


@dataclass(frozen=True)
class Capture:
    """`angles` gives each part's polarizer. It is empty where one image holds the whole view."""

    name: str
    files: tuple[Path, ...]
    pages: tuple[int, ...] = (0,)
    angles: tuple[float, ...] = ()

    @property
    def parts(self) -> list[tuple[Path, int]]:
        return [(file, page) for file in self.files for page in self.pages]

    def __str__(self) -> str:
        return str(self.files[0]) + (f" (page {self.pages[0] + 1})" if self.pages[0] else "")

    def header(self, camera: Camera) -> Header:
        return read_headers(self.files[0], camera)[self.pages[0]]

    def load(self, camera: Camera) -> RawFrame:
        """As it is stored, with the scale that it shows by itself, and unchecked."""
        self._require_enough_angles()
        header = self.header(camera)
        camera = header.tag.camera() if header.tag else camera
        images = [
            as_image(decode(file, camera, page, header.exif.white_balance), str(file))
            for file, page in self.parts
        ]
        if not self.angles:
            return RawFrame.of(*split_channels(images[0], camera), header, camera, str(self))
        forms = [
            f"{image.shape[1]}x{image.shape[0]} {image.dtype}"
            + " sRGB" * (read_headers(file, camera)[page].is_srgb and not camera.gamma)
            for (file, page), image in zip(self.parts, images, strict=True)
        ]
        for (file, _), form in zip(self.parts, forms, strict=True):
            if form != forms[0]:
                raise UserError(
                    f"{file} is {form} but {self} is {forms[0]}. Save every angle of a view in the"
                    " same form."
                )
        return RawFrame.of(stack_images(images), self.angles, header, camera, str(self))

    def _require_enough_angles(self) -> None:
        if self.angles and len(self.angles) != len(self.parts):
            raise UserError(
                f"{self} is the first of {len(self.parts)} images, which do not make whole views of"
                f" {len(self.angles)} angles. Check camera.angles, and for missing or stray files."
                + f" {HALFWAY}"
                * (len(self.parts) == 2)
            )
        if self.angles and distinct_angles(self.angles) < 3:
            raise UserError(
                f"{self} and {self.files[1]} look like two angles of one view, and at least three"
                f" are needed. {HALFWAY} If these are mosaics, rename them."
            )


def split_channels(image: NDArray[Any], camera: Camera) -> tuple[NDArray[Any], tuple[float, ...]]:
    """The values and angles of an image that holds a whole view. Four channels are four angles."""
    if image.shape[2:] != (4,):
        return image, ()
    is_named = camera.angles and len(camera.angles) == 4
    return np.moveaxis(image, 2, 0), (is_named and camera.angles) or ANGLES


def stack_images(images: list[NDArray[Any]]) -> NDArray[Any]:
    if any(image.ndim == 3 for image in images):
        # An RGB image that happens to be grey, such as a black one, has lost its channels.
        images = [*np.broadcast_arrays(*(np.atleast_3d(image)[..., :3] for image in images))]
    return np.stack(images)
