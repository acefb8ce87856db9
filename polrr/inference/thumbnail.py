"""An even sample of a frame: enough to meter it and to tell whether the view has changed."""

from functools import cached_property

import cv2
import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from polrr.inference.tone import Layer
from polrr.polarization.frames import Frames
from polrr.polarization.stokes import ANGLES, OVEREXPOSURE, imbalance, stokes

# About this many periods of the sensor are taken along the longer side...
SAMPLED_SIDE = 128
# ...and are averaged to this side, which leaves little noise, for comparing frames.
COMPARED_SIDE = 32
# Two views with less correlation than this between them are different scenes.
SAME_SCENE = 0.7
# Noise puts 5/4 as much power into I, Q and U as into the imbalance. The rest is a margin.
NOISE = 1.6


class Thumbnail:
    """Of one view on the CPU.

    It is NumPy's work, since torch's threads would spin on and take cores from the filter.
    """

    def __init__(self, frames: Frames) -> None:
        self._height = frames.sensor_size[0]
        self._period = frames.period * (2 if frames.bayer and not frames.layout else 1)
        self._step = max(max(frames.sensor_size) // (self._period * SAMPLED_SIDE), 1)
        sensor = (frames.mosaic if frames.layout else frames.samples)[0].numpy()
        sites = self._sites(sensor, self._period)
        # The share of the sensor's samples that saturated.
        self.clipped = np.count_nonzero(sites > OVEREXPOSURE) / sites.size

        # The axes become: the tile of a Bayer pattern, or the colour; the angle; and the place.
        size = sites.shape[-2:]
        if frames.layout:
            tiles = sites.reshape(self._period // 2, 2, -1, 2, *size).swapaxes(1, 2)
            planes = tiles.reshape(-1, 4, *size)[:, [frames.layout.index(each) for each in ANGLES]]
        else:
            planes = np.moveaxis(sites, 1, 3).reshape(-1, 4, *size)
        if bayer := frames.bayer:
            planes = np.stack([planes[bayer.index(c)] + planes[bayer.rindex(c)] for c in "RGB"]) / 2
        self._planes: Layer = planes
        self.mixed: Layer = planes.mean(1)  # (C, h, w)
        self.level = float(self.mixed.mean())

    def sample(self, layer: Layer) -> Layer:
        """A layer `(H, W)` or `(H, W, 3)`, of the sensor's size or the planes', as `mixed` is."""
        period = self._period * len(layer) // self._height
        return self._sites(np.atleast_3d(layer).transpose(2, 0, 1), period).mean((1, 2))

    def change_since(self, earlier: Thumbnail) -> float:
        """The RMS difference of (I, Q, U) beyond the noise, as a share of the mean intensity."""
        change = self._small - earlier._small
        power = stokes(change).square().sum(0).mean() - NOISE * imbalance(change).square().mean()
        return float(power.clamp_min(0).sqrt()) / (self.level + earlier.level + 1e-9)

    def shows_another_scene_than(self, earlier: Thumbnail) -> bool:
        """Whatever the exposure. The mean polarization counts, since the glass may have turned."""
        ours, theirs = (stokes(each._small) / (2 * each.level + 1e-9) for each in (self, earlier))
        for image in (ours, theirs):
            image[0] -= 1
        # The constant makes two featureless views alike.
        product, power = (ours * theirs).mean(), (ours.square() + theirs.square()).mean() / 2
        return float((product + 1e-3) / (power + 1e-3)) < SAME_SCENE

    @cached_property
    def _small(self) -> Tensor:
        size = COMPARED_SIDE, COMPARED_SIDE
        small = [cv2.resize(x, size, interpolation=cv2.INTER_AREA) for x in self._planes.mean(0)]
        return torch.from_numpy(np.stack(small))

    def _sites(self, images: Layer, period: int) -> Layer:
        """`(..., period, period, h, w)` from `(..., H, W)`."""
        stride = period * self._step
        periods = sliding_window_view(images, (period, period), (-2, -1))
        return np.moveaxis(periods[..., ::stride, ::stride, :, :], (-4, -3), (-2, -1)).copy()
