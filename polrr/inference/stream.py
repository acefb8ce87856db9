"""From a camera's array, or a file, to its layers: once, or frame after frame."""

import copy
from collections.abc import Callable, Sequence
from functools import cache, partial
from os import PathLike
from pathlib import Path
from threading import RLock

import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.camera import Camera, as_camera
from polrr.camera.frame import RawFrame
from polrr.camera.live import FrameReader
from polrr.checkpoints.format import load
from polrr.evaluation.scoring import require_usable
from polrr.inference.mask import read_mask
from polrr.inference.result import Result
from polrr.inference.thumbnail import Thumbnail
from polrr.inference.tone import Tone, ViewSettings
from polrr.inference.tracking import FilterTracker
from polrr.models.separation import Separation
from polrr.models.separator import Separator
from polrr.polarization.frames import Frames, MosaicFrames
from polrr.utils.errors import UserError, require
from polrr.utils.hardware import choose_device
from polrr.utils.memory import fitting_in_memory

Source = str | PathLike[str] | ArrayLike
Model = str | PathLike[str] | nn.Module | None
RESOLUTIONS = ("sensor", "planes")


def separate(
    source: Source,
    camera: Camera | str | None = None,
    model: Model = None,
    *,
    mask: Source | None = None,
    resolution: str = "sensor",
) -> Result:
    """Remove the reflection from one view: a file, or an array as a camera's SDK gives it.

    `model` is a checkpoint or the result of `polrr.load`, and by default the shipped one. `mask`
    is an image of the view's shape, white on the glass. Nothing outside it changes.
    """
    return Stream(camera, model, mask=mask, resolution=resolution)(source)


class Stream:
    """Call it on one frame after another. It keeps no frame, so its memory is constant.

    The shipped model's network runs at once after a cut, at most every `interval` frames while
    the view changes, and not at all while it is still. Any other model runs on every frame.
    `exposure` and `white_balance` fix those of `Result.view`, which otherwise follow the scene.
    """

    def __init__(
        self,
        camera: Camera | str | None = None,
        model: Model = None,
        *,
        mask: Source | None = None,
        interval: int = 3,
        resolution: str = "sensor",
        exposure: float | None = None,
        white_balance: Sequence[float] | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        require(isinstance(interval, int) and interval > 0, "interval", interval, "1 or more")
        require(resolution in RESOLUTIONS, "resolution", resolution, " or ".join(RESOLUTIONS))
        self.camera, self.interval, self.resolution = as_camera(camera), interval, resolution
        self.view = ViewSettings(exposure, white_balance)
        self.model, self.device = _on_device(model, device)
        self._mask = None if mask is None else read_mask(mask)
        self._read = FrameReader(self.camera)
        self._lock = RLock()
        self.reset()

    def reset(self) -> None:
        """Take the next frame as the first of a series."""
        with self._lock:
            self._read.reset()
            self._previous: tuple[object, Thumbnail, Tone] | None = None
            self._tracker: FilterTracker | None = None

    def __call__(self, frame: Source) -> Result:
        with self._lock:
            return self.process(self._read(frame))

    @torch.inference_mode()
    def process(self, frame: RawFrame, keep_filter: bool = True) -> Result:
        """For a frame that has been read. Without `keep_filter`, only the tone carries over."""
        with self._lock, fitting_in_memory(frame.source):
            frames = self._frames(frame)
            form, thumbnail = (frame.values.shape, frames.layout, frames.bayer), Thumbnail(frames)
            last_form, last_thumbnail, last_tone = self._previous or (None, thumbnail, None)
            is_cut = form != last_form or thumbnail.shows_another_scene_than(last_thumbnail)
            if (is_cut or not keep_filter) and FilterTracker.suits(self.model):
                self._tracker = FilterTracker(self.model, self.interval)

            if self._tracker:
                run = self._tracker(frames.to(self.device), thumbnail)
            else:
                run = cache(partial(_run_in_full, self.model, frames.to(self.device), frame.source))
            if self.resolution == "planes":
                run = cache(partial(_at_size, run, frames.size))
            result = Result(run, frames, thumbnail, self.view, frame.read_as, is_cut)
            if last_tone and not is_cut:
                result.tone = last_tone.towards(result.tone)
            self._previous = form, thumbnail, result.tone
            return result

    def _frames(self, frame: RawFrame) -> Frames:
        layout, bayer = frame.settings.layout, frame.settings.bayer
        if not layout:
            shot = frame.frames()
            return Frames(shot.samples, None, bayer, self._mask_of(shot.size, frame.source))
        # A mosaic's odd last row or column is dropped.
        height, width = (side // 2 * 2 for side in frame.values.shape)
        mosaic = frame.settings.linear(frame.values[:height, :width])
        mask = self._mask_of(frame.values.shape, frame.source)
        mask = None if mask is None else mask[..., :height, :width]
        return MosaicFrames(mosaic[None], layout, bayer, mask)

    def _mask_of(self, size: Sequence[int], source: str) -> Tensor | None:
        if self._mask is not None and self._mask.shape[2:] != size:
            found, wanted = ("{1}x{0}".format(*each) for each in (self._mask.shape[2:], size))
            raise UserError(f"{source} is {wanted}, and the mask is {found}. Give them one size.")
        return self._mask


def _run_in_full(model: Separator, frames: Frames, source: str) -> Separation:
    layers = model(frames)
    size = frames.sensor_size if model.sensor_resolution else frames.size
    for layer in layers.layers.values():
        require_usable(source, layer, (1, frames.colours, *size))
    layers = layers.map_layers(lambda layer: layer.clamp(0, 1))
    # A model that takes `Frames` gets the mask with them.
    if frames.mask is None or model.sensor_resolution:
        return layers
    mask = F.avg_pool2d(frames.mask, 2) if frames.layout else frames.mask
    transmission, reflection = frames.intensity().lerp(layers.transmission, mask), layers.reflection
    return Separation(
        transmission, None if reflection is None else reflection * mask, **layers.named
    )


def _at_size(run: Callable[[], Separation], size: tuple[int, int]) -> Separation:
    """The planes' size is the model's own, or half of it."""
    return run().map_layers(lambda layer: F.avg_pool2d(layer, layer.shape[2] // size[0]))


def _on_device(model: Model, name: torch.device | str | None) -> tuple[Separator, torch.device]:
    """Without a device, a module stays where it is, and a checkpoint goes to the best one."""
    if not isinstance(model, nn.Module):
        device = choose_device(str(name or "auto"))
        return _shipped(device) if model is None else load(Path(model), device=device), device
    separator = (model if isinstance(model, Separator) else Separator(model)).eval()
    own = next((each.device for each in separator.parameters()), torch.device("cpu"))
    device = own if name is None else choose_device(str(name))
    if device.type != own.type or device.index not in (None, own.index):
        # A copy, since the user's module may be in use where it is.
        return copy.deepcopy(separator).to(device), device
    return separator, own


@cache
def _shipped(device: torch.device) -> Separator:
    with torch.inference_mode(False):
        return load(device=device)
