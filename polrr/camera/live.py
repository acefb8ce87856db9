"""Reading one frame after another from a camera's SDK, in a small share of the frame's time."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from polrr.camera.capture import split_channels, stack_images
from polrr.camera.checks import FrameChecks, check_frame
from polrr.camera.discovery import find_captures
from polrr.camera.formats import MOST_PIXELS, array_pages
from polrr.camera.frame import RawFrame
from polrr.camera.header import Exif, Header
from polrr.camera.images import as_image
from polrr.camera.levels import Scale, find_scale, sample_rows
from polrr.camera.reader import Reader
from polrr.camera.settings import HALFWAY, Camera
from polrr.camera.stacks import match_shots
from polrr.polarization.stokes import ANGLES
from polrr.utils.errors import UserError

SOURCE = "The array"
# The scale of each frame after the first is found from about this many values.
SAMPLE_SIZE = 2**16
# While the checks leave doubt, they run again when the levels change by this share, or after
# this many frames.
CHANGE, RECHECK_FRAMES = 0.25, 64


class FrameReader:
    """Reads a path, an array or a tensor. A frame's neighbours are the frames before it."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self.reset()

    def reset(self) -> None:
        self._form: object = None
        # The scale of the brightest frame, and how many more frames showed it than did not.
        self._brightest, self._support = Scale(0, ""), 0
        # The distinct outcomes of the checks, the latest last, and that frame's levels and age.
        self._checks: list[FrameChecks] = []
        self._checked_levels, self._age = np.zeros(3), 0

    def __call__(self, given: str | PathLike[str] | ArrayLike) -> RawFrame:
        if isinstance(given, str | PathLike):
            return self._read_file(Path(given))
        values, angles, is_separate_shots = self._values(given)
        sample = sample_rows(values, SAMPLE_SIZE)
        scale = None
        if (values.shape, values.dtype) == self._form:
            scale = find_scale(sample, Header(), self.camera, SOURCE)
        else:
            self.reset()
        frame = RawFrame.of(values, angles, Header(), self.camera, SOURCE, scale)
        own_scale = frame.scale
        frame = frame.with_scale(own_scale.settled_by([self._brightest]))
        if is_separate_shots:
            frame = match_shots(frame, [Exif()] * len(angles), self.camera)
        if self.camera.checks:
            frame = self._checked(frame, sample)
        self._form = values.shape, values.dtype
        self._remember(own_scale)
        return frame

    def _read_file(self, path: Path) -> RawFrame:
        captures = find_captures(path, self.camera)
        if len(captures) != 1:
            raise UserError(
                f"{path} holds {len(captures)} views. Give one, or use `polrr predict` for all."
            )
        return Reader(captures, self.camera).read(captures[0])

    def _values(self, given: Any) -> tuple[NDArray[Any], tuple[float, ...], bool]:
        """With their angles, and whether those can be shots taken one after another."""
        if isinstance(given, list | tuple):
            given = [_from_tensor(each) for each in given]
        try:
            array = np.asarray(_from_tensor(given))
        except ValueError as error:
            raise UserError(f"{SOURCE} has images of different sizes.") from error
        pages = array_pages(array, self.camera, SOURCE)
        if pages.shape[1] * pages.shape[2] > MOST_PIXELS:
            raise UserError(f"{SOURCE} is past the limit of 64 megapixels. Crop it.")
        if len(pages) == 1:
            return *split_channels(as_image(pages[0], SOURCE), self.camera), False
        angles = self.camera.angles or ANGLES[: len(pages)]
        if len(pages) != len(angles) or len(pages) < 3 or self.camera.pages == "frames":
            raise UserError(
                f"{SOURCE} holds {len(pages)} images. Give frames one at a time, to polrr.Stream."
                " If they are the angles of one view, name those in Camera(angles=...)."
                + f" {HALFWAY}"
                * (len(pages) == 2)
            )
        return stack_images([as_image(page, SOURCE) for page in pages]), angles, True

    def _remember(self, scale: Scale) -> None:
        """A scale is kept no longer than it was seen, so that one stray frame does not last."""
        if not scale.top:
            return
        is_lower = scale.white < self._brightest.white
        self._support += -1 if is_lower else 1
        if scale.top > self._brightest.top or not self._support:
            self._support = self._support if scale.white == self._brightest.white else 1
            self._brightest = scale

    def _checked(self, frame: RawFrame, sample: NDArray[Any]) -> RawFrame:
        if self._checks and self._checks[-1].gamma == 1:
            return frame  # Only a lit, polarized view shows that, and it shows the rest as well.
        levels = np.quantile(sample[:: sample.size // 2000 | 1], (0.1, 0.5, 0.9))
        change = np.abs(levels - self._checked_levels).max()
        self._age += 1
        if self._checks and self._age < RECHECK_FRAMES and change <= CHANGE * levels[-1]:
            return frame.with_note(self._checks[-1].assumption)
        checks = check_frame(frame, self.camera)
        frame = checks.accept(frame, self._checks, warn=checks not in self._checks)
        self._checks = [*(each for each in self._checks if each != checks), checks]
        self._checked_levels, self._age = levels, 0
        return frame


def _from_tensor(given: ArrayLike) -> ArrayLike:
    if not isinstance(given, torch.Tensor):
        return given
    tensor = given.detach().cpu()
    # NumPy lacks bfloat16 and the 8-bit floats.
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy()
