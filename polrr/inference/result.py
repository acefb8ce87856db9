"""What `separate` and `Stream` give for a frame."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from polrr.inference.thumbnail import Thumbnail
from polrr.inference.tone import Layer, Tone, ViewSettings
from polrr.models.separation import Separation
from polrr.polarization.frames import Frames

NOTEBOOK_SIDE = 640
# Below this share of the light, nothing that one could see was removed.
NOTHING = 0.002
# An expected error past this share of M's mean level, or of white, is plain to see.
POOR_OF_MEAN, POOR_OF_WHITE = 0.1, 0.04
# Past this share of saturated samples, they are a likely cause. Past the second, the model has seen
# nothing like it, and its estimate does not hold.
MUCH_CLIPPING, TOO_MUCH_CLIPPING = 0.02, 0.3
# The glass is said to be seen head-on if the model finds that of this share of it.
MOSTLY_HEAD_ON = 0.6


class Result:
    """Layers are float32, linear from 0 to 1, and `(H, W)` or RGB `(H, W, 3)`.

    All but T is computed when it is first asked for, so a live view pays only for what it uses.
    """

    def __init__(
        self,
        run: Callable[[], Separation],
        frames: Frames,
        thumbnail: Thumbnail,
        view: ViewSettings,
        read_as: str,
        is_new_view: bool,
    ) -> None:
        self._run, self._layers, self._frames, self._thumbnail = run, run(), frames, thumbnail
        self._transmission = _as_array(self._layers.transmission)
        self._sample = thumbnail.sample(self._transmission)
        self.tone = Tone.metered(self._sample, thumbnail.mixed, bool(frames.bayer), view)
        self.read_as = read_as
        # The share of the sensor's samples that saturated.
        self.clipped = thumbnail.clipped
        # Whether the view has little in common with the frame before.
        self.is_new_view = is_new_view

    @cached_property
    def transmission(self) -> Layer:
        return self._transmission

    @cached_property
    @torch.inference_mode()
    def reflection(self) -> Layer | None:
        """None from a method that gives none."""
        # R is M - T, and a T that the user has had may have been drawn on.
        layers = self._run() if "transmission" in vars(self) else self._layers
        return None if layers.reflection is None else _as_array(layers.reflection)

    @property
    def removed(self) -> float:
        """R's share of the light, from 0 to 1."""
        level = self._thumbnail.level
        return max(1 - float(self._sample.mean()) / level, 0.0) if level else 0.0

    @cached_property
    def maps(self) -> dict[str, Layer]:
        """The model's further outputs, each at its own size."""
        return {name: _as_array(x) for name, x in self._layers.named.items() if x.ndim == 4}

    @property
    def expected_error(self) -> float | None:
        """The model's estimate of the RMS error of T, where white is 1. Not every model has one."""
        coarse = self.maps.get("expected_error")
        return None if coarse is None else float(np.sqrt(np.square(coarse).mean()))

    @cached_property
    def error_map(self) -> Layer | None:
        """The same for each pixel, `(H, W)`."""
        return self.map_at("expected_error", self._transmission.shape)

    @cached_property
    def glass(self) -> Layer | None:
        """The probability that each pixel is seen through glass, `(H, W)`."""
        return self.map_at("glass", self._transmission.shape)

    @property
    def advice(self) -> str | None:
        """If nothing was removed, or the model expects to have done badly: what to do about it."""
        error, notes = self.expected_error, []
        limit = min(POOR_OF_MEAN * self._thumbnail.level, POOR_OF_WHITE)
        mask = self._frames.mask
        if mask is None and self.removed < NOTHING:
            notes.append("nothing was removed: if there is glass in view, mark it with mask=")
        if mask is not None and self.removed < NOTHING * mask.mean():
            notes.append("nothing was removed inside mask=")
        if error is not None and (error > limit or self.clipped > TOO_MUCH_CLIPPING):
            notes.append(f"T may be poor (expected error {error:.3f})")
        if notes and self.clipped > MUCH_CLIPPING:
            notes.append(f"{self.clipped:.0%} of it is clipped: shorten the exposure")
        if notes and self._is_head_on():
            notes.append("the glass seems to be seen head-on: face it at 40 to 60 degrees")
        return "; ".join(notes) or None

    def view(
        self, exposure: float | None = None, white_balance: Sequence[float] | None = None
    ) -> NDArray[np.uint8]:
        """T in 8-bit sRGB. The settings are gains, and by default follow the scene."""
        tone = self.tone.overridden(ViewSettings(exposure, white_balance))
        return tone.apply(self._transmission, self._green)

    def thumbnails(self, side: int) -> dict[str, NDArray[np.uint8]]:
        """RGB `(h, w, 3)` pictures of M, T and R with one tone, no larger than `side`."""
        transmission = _shrunk(self._transmission, side)
        tiles = {"transmission": self.tone.apply(transmission, self._green)}
        if self.reflection is not None:
            reflection = _shrunk(self.reflection, side)
            mixed = self.tone.apply(transmission + reflection, self._green)
            tiles = {"input": mixed, **tiles, "reflection": self.tone.apply(reflection)}
        return {name: np.dstack([x] * 3) if x.ndim == 2 else x for name, x in tiles.items()}

    def map_at(self, name: str, shape: Sequence[int]) -> Layer | None:
        if name not in self.maps:
            return None
        return np.asarray(cv2.resize(self.maps[name], (shape[1], shape[0])), np.float32)

    def __repr__(self) -> str:
        error = "" if self.expected_error is None else f", expected error {self.expected_error:.3f}"
        return f"<Result of a {self.read_as.partition('. ')[0]}, {self.removed:.0%} removed{error}>"

    def _repr_png_(self) -> bytes:
        """In a notebook, the input beside T."""
        tiles = list(self.thumbnails(NOTEBOOK_SIDE).values())[:2]
        return cv2.imencode(".png", np.hstack(tiles)[..., ::-1])[1].tobytes()

    def __getstate__(self) -> dict[str, Any]:
        """With R and the maps in place of the model's work, which cannot be pickled."""
        computed = {"reflection": self.reflection, "maps": self.maps}
        return vars(self) | computed | {"_run": None, "_layers": None}

    def _is_head_on(self) -> bool:
        """Only where the model has found glass can it say how that faces."""
        if not {"glass", "head_on"} <= self.maps.keys():
            return False
        found = self.maps["glass"] > 0.5
        glass, head_on = self.maps["glass"][found], self.maps["head_on"][found]
        return bool(head_on.sum() > MOSTLY_HEAD_ON * glass.sum())

    @cached_property
    def _green(self) -> Layer | None:
        """M's green, which saturates first, at whatever size is quickest."""
        frames = self._frames
        if frames.colours == 1:
            return None
        if not frames.bayer:
            return _as_array(frames.samples[:, 1:2].mean(2))
        row, column = divmod(frames.bayer.index("G"), 2)
        if not frames.layout:
            return _as_array(frames.samples[..., row::2, column::2].mean(2))
        sites = (
            frames.mosaic[:, 2 * row + y :: 4, 2 * column + x :: 4] for y, x in np.ndindex(2, 2)
        )
        return _as_array(torch.stack(list(sites), dim=1).mean(1, keepdim=True))


def _as_array(images: Tensor) -> Layer:
    """The first of `(B, C, H, W)`, as `(H, W)` or `(H, W, C)`."""
    return images[0].permute(1, 2, 0).squeeze(2).contiguous().cpu().numpy()


def _shrunk(layer: Layer, side: int) -> Layer:
    """By a whole factor, for which averaging is quick."""
    factor = -(-max(layer.shape[:2]) // side)
    height, width = (max(length // factor, 1) for length in layer.shape[:2])
    whole = layer[: height * factor, : width * factor]
    return np.asarray(cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA), np.float32)
