"""The shipped model's filter, kept from frame to frame of a video."""

from collections.abc import Callable
from functools import partial
from itertools import cycle

import torch

from polrr.inference.thumbnail import Thumbnail
from polrr.models import PaneNet
from polrr.models.pane.filter_maps import Filter, map_filters
from polrr.models.separation import Separation
from polrr.models.separator import Separator
from polrr.polarization.frames import Frames
from polrr.polarization.symmetry import SYMMETRIES
from polrr.utils.hardware import autocast

# Below this change since the network last ran, the view is still and the filter is kept.
STILL = 0.01
# From this change on, a new filter gets its largest share. Blending averages out the network's
# error, and with it the flicker.
MOVED = 0.15
LEAST_BLEND, MOST_BLEND = 0.2, 0.8
# Past this change, as after a jump in exposure, the old filter is of no use.
JUMPED = 0.5


class FilterTracker:
    """Predicts a filter for a new view, and at most every `interval` frames for a changing one."""

    def __init__(self, model: Separator, interval: int) -> None:
        assert isinstance(model.network, PaneNet)
        self.network, self.precision, self.interval = model.network, model.precision, interval
        # Between cuts the network sees one of the eight flips and turns each time, in rotation.
        self._symmetries = cycle(SYMMETRIES[i] for i in (0, 6, 1, 7, 2, 4, 3, 5))
        self._latest: tuple[Thumbnail, Filter] | None = None
        self._age = 0

    @staticmethod
    def suits(model: Separator) -> bool:
        """Whether the model does nothing but predict a filter and apply it."""
        is_whole = model.angles == 4 and model.supervise_reflection
        return is_whole and type(model.network).forward is PaneNet.forward

    def __call__(self, frames: Frames, thumbnail: Thumbnail) -> Callable[[], Separation]:
        """The function that applies this frame's filter to it."""
        self._age += 1
        change = thumbnail.change_since(self._latest[0]) if self._latest else JUMPED
        with autocast(frames.device, self.precision):
            if self._latest is None or change >= JUMPED:
                self._latest, self._age = (thumbnail, self.network.predict_filter(frames)), 0
            elif change > STILL and self._age >= self.interval:
                symmetries = SYMMETRIES if self.interval == 1 else [next(self._symmetries)]
                new = self.network.predict_filter(frames, symmetries)
                share = min(max((change / MOVED) ** 0.5, LEAST_BLEND), MOST_BLEND)
                blended = map_filters(partial(torch.lerp, weight=share), self._latest[1], new)
                self._latest, self._age = (thumbnail, blended), 0
        return partial(self.network.apply_filter, frames, self._latest[1])
