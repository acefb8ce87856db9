"""From a camera's array, or a file, to its layers: once, or frame after frame."""

from collections.abc import Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.camera import Camera, as_camera
from polrr.camera.frame import RawFrame
from polrr.camera.reader import FrameReader
from polrr.checkpoints.format import load
from polrr.errors import require
from polrr.evaluation.scoring import require_usable
from polrr.hardware import choose_device
from polrr.inference.motion import Glance
from polrr.inference.result import Result
from polrr.inference.tone import Layer, Tone, ViewSettings
from polrr.inference.tracking import FilterTracker
from polrr.memory import fitting_in_memory
from polrr.models import PaneNet
from polrr.models.separator import Separator
from polrr.polarization.stokes import OVEREXPOSURE

Source = str | PathLike[str] | ArrayLike
Model = str | PathLike[str] | nn.Module | None
# The share that is clipped is counted on about this many rows of a large frame.
COUNTED_ROWS = 400
RESOLUTIONS = ("sensor", "planes")


def separate(
    source: Source,
    camera: Camera | str | None = None,
    model: Model = None,
    *,
    resolution: str = "sensor",
) -> Result:
    """Remove the reflection from one view: a file, or an array as a camera's SDK gives it.

    `model` is a checkpoint or the result of `polrr.load`, and by default the shipped one.
    """
    return Stream(camera, model, resolution=resolution)(source)


class Stream:
    """Call it on one frame after another. It keeps no frame, so its memory is constant.

    How to read the frames, and the tone of their `view`, are decided on the first. The shipped
    model's network runs at once after a cut, at most every `interval` frames while the view
    changes, and not at all while it is still. Any other model runs on every frame.
    """

    def __init__(
        self,
        camera: Camera | str | None = None,
        model: Model = None,
        *,
        interval: int = 3,
        resolution: str = "sensor",
        exposure: float | None = None,
        white_balance: Sequence[float] | None = None,
        device: torch.device | None = None,
    ) -> None:
        require(isinstance(interval, int) and interval > 0, "interval", interval, "1 or more")
        require(resolution in RESOLUTIONS, "resolution", resolution, " or ".join(RESOLUTIONS))
        self.camera, self.model = as_camera(camera), _as_separator(model)
        self.interval, self.resolution = interval, resolution
        self.view = ViewSettings(exposure, None if white_balance is None else [*white_balance])
        self.device = device or next(
            (x.device for x in self.model.parameters()), torch.device("cpu")
        )
        self._read = FrameReader(self.camera)
        self._form: object = None
        self.reset()

    def reset(self) -> None:
        """Take the next frame as the first of a series, with a tone of its own."""
        self._read.reset()
        self._start_series()

    def _start_series(self) -> None:
        self.tone: Tone | None = None
        self._previous: Glance | None = None
        self._tracker: FilterTracker | None = None

    def __call__(self, frame: Source) -> Result:
        return self.process(self._read(frame))

    @torch.inference_mode()
    def process(self, frame: RawFrame, retone_at_cuts: bool = False) -> Result:
        """For a frame that has been read and checked."""
        settings = frame.settings
        if (settings, frame.values.shape) != self._form:
            self._form = settings, frame.values.shape
            self._start_series()
        with fitting_in_memory(frame.source):
            model = self.model
            is_plain = model.angles == 4 and model.supervise_reflection
            tracked = isinstance(model.network, PaneNet) and is_plain and settings.layout
            run = self._tracked if tracked else self._whole
            (transmission, reflection, named), samples, glance, is_new = run(frame)
            if self.resolution == "planes" and settings.layout and model.sensor_resolution:
                transmission = _halved(transmission)
                reflection = None if reflection is None else _halved(reflection)
            # An odd step visits every row of a mosaic's pattern.
            rows = samples.numpy()[..., :: samples.shape[-2] // COUNTED_ROWS | 1, :]
            clipped = np.count_nonzero(rows > OVEREXPOSURE) / rows.size

        if self.tone is None or (is_new and retone_at_cuts):
            self.tone = Tone.fitting(transmission, reflection, bool(settings.bayer), self.view)
        maps = {name: _channels_last(x) for name, x in named.items() if x.ndim == 4}
        facts = frame.read_as, clipped, glance.level, glance.polarization
        return Result(transmission, reflection, *facts, self.tone, maps, is_new)

    def _tracked(self, frame: RawFrame) -> tuple[Any, Tensor, Glance, bool]:
        layout, network = frame.settings.layout, self.model.network
        assert layout and isinstance(network, PaneNet)
        self._tracker = self._tracker or FilterTracker(
            network, self.model.precision, layout, frame.settings.bayer, self.interval
        )
        height, width = (side // 2 * 2 for side in frame.values.shape)
        mosaic = frame.settings.linear(frame.values[:height, :width])
        glance = Glance.at_mosaic(mosaic, layout)
        is_new = self._is_new(glance)
        return self._tracker(mosaic.to(self.device), glance, is_new), mosaic, glance, is_new

    def _whole(self, frame: RawFrame) -> tuple[Any, Tensor, Glance, bool]:
        frames = frame.frames()
        estimate = self.model(frames.to(self.device))
        size = frames.sensor_size if self.model.sensor_resolution else frames.size
        for layer in estimate.layers.values():
            require_usable(frame.source, layer, (1, frames.colours, *size))
        layers = (None if x is None else _channels_last(x.clamp(0, 1)) for x in estimate)
        glance = Glance.at_planes(frames.samples[0, len(frames.samples[0]) // 2])
        return (*layers, estimate.named), frames.samples, glance, self._is_new(glance)

    def _is_new(self, glance: Glance) -> bool:
        previous, self._previous = self._previous, glance
        return previous is None or glance.shows_another_scene_than(previous)


def _as_separator(model: Model) -> Separator:
    if model is None:
        return _shipped()
    if not isinstance(model, nn.Module):
        return load(Path(model), device=choose_device())
    return (model if isinstance(model, Separator) else Separator(model)).eval()


@cache
def _shipped() -> Separator:
    with torch.inference_mode(False):
        return load(device=choose_device())


def _channels_last(images: Tensor) -> Layer:
    """The first of `(B, C, H, W)`, as `(H, W)` or `(H, W, C)`."""
    return images[0].permute(1, 2, 0).squeeze(2).contiguous().cpu().numpy()


def _halved(layer: Layer) -> Layer:
    return _channels_last(
        F.avg_pool2d(torch.from_numpy(np.atleast_3d(layer)).permute(2, 0, 1)[None], 2)
    )
