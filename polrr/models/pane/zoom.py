"""A closer look at each part of the user's mask."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from torch import Tensor

from polrr.models.pane.filter_maps import Filter, map_filters
from polrr.polarization.frames import Frames
from polrr.polarization.resizing import resize

# The side of the grid in which the filters of all parts are joined.
GRID = 192
# Further parts, which are smaller, keep the filter of the whole view.
MOST_PARTS = 8
# A part is seen with this share of its size around it, since the edge of a pane shows what it adds.
CONTEXT = 0.2
# The network has seen no view that is smaller, in periods of the sensor.
LEAST_SIDE = 48
# The share of the closer look in the result. The whole view sees what the panes have in common.
CLOSE_SHARE = 0.6


def zoomed_into_mask(predict: Callable[[Frames], Filter], frames: Frames) -> Filter:
    """The filter of the whole view, blended with that of a crop around each part of the mask."""
    assert frames.mask is not None
    covered = resize(frames.mask.amax(0)[0], (GRID, GRID)) > 0
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(covered.byte().cpu().numpy())
    joined = map_filters(lambda x: resize(x, (GRID, GRID)).clone(), predict(frames))
    periods = [side // frames.period for side in frames.sensor_size]
    for label in sorted(range(1, count), key=lambda each: -boxes[each, 4])[:MOST_PARTS]:
        left, top, width, height, _ = boxes[label].tolist()
        rows, columns = map(_around, (top, left), (height, width), periods, strict=True)
        if (rows.stop - rows.start) * (columns.stop - columns.start) == GRID**2:
            continue
        # One cell more, since the maps are interpolated.
        own = cv2.dilate((labels == label).astype(np.float32), np.ones((3, 3)))[rows, columns]
        share = frames.mask.new_tensor(own) * CLOSE_SHARE
        close = predict(_crop(frames, rows, columns))
        map_filters(partial(_blend_in, rows, columns, share), joined, close)
    joined.named["glass"].copy_(resize(frames.mask, (GRID, GRID)))
    return joined


def _around(start: int, length: int, periods: int) -> slice:
    """The cells of a part and of its context, along an axis that has `periods`."""
    wanted = min(max(round(length * (1 + 2 * CONTEXT)), LEAST_SIDE * GRID // periods, 1), GRID)
    first = min(max(start - (wanted - length) // 2, 0), GRID - wanted)
    return slice(first, first + wanted)


def _crop(frames: Frames, rows: slice, columns: slice) -> Frames:
    (top, bottom), (left, right) = (
        (round(cells.start * side / GRID), round(cells.stop * side / GRID))
        for cells, side in zip((rows, columns), frames.size, strict=True)
    )
    return frames.crop(top, left, bottom - top, right - left)


def _blend_in(rows: slice, columns: slice, share: Tensor, whole: Tensor, close: Tensor) -> Tensor:
    return whole[..., rows, columns].lerp_(resize(close, share.shape), share)
