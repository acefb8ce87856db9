"""Pictures for people: gamma-coded uint8 RGB, `(3, H, W)`."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from polrr.camera.images import quantize
from polrr.data.batch import Batch
from polrr.models.separation import Separation
from polrr.polarization.tone import gamma_encode

Picture = NDArray[np.uint8]
PANEL_TITLES = ("Input M", "T", "True T", "R", "True R", "Error of T")
PANEL_SIDE = 384
# The error at the top of the colour scale.
LARGEST_ERROR = 0.1
CAPTION_HEIGHT = 24
# An inset shows this fraction of the height and of the width.
INSET_ZOOM = 4
INSET_COLOUR = (255, 40, 40)


def shrink(images: Tensor, side: int) -> Tensor:
    """`(B, C, H, W)` with neither side above `side`."""
    scale = side / max(images.shape[-2:])
    if scale >= 1:
        return images
    size = [max(1, round(length * scale)) for length in images.shape[-2:]]
    return F.interpolate(images, size, mode="bilinear", antialias=True)


def display(layer: Tensor) -> Picture:
    """A linear `(C, 1, H, W)` layer, grey or RGB."""
    return np.broadcast_to(quantize(gamma_encode(layer[:, 0]), torch.uint8), (3, *layer.shape[2:]))


def heat_map(values: Tensor) -> Picture:
    """`(H, W)` from 0 (black) to 1 (pale yellow)."""
    coloured = cv2.applyColorMap(quantize(values, torch.uint8), cv2.COLORMAP_INFERNO)
    return np.asarray(coloured, np.uint8).transpose(2, 0, 1)[::-1]


def panel(estimate: Separation, batch: Batch) -> Picture:
    """The batch's first image, as equal tiles in the order of `PANEL_TITLES`. No R is black."""
    mixed = batch.frames.intensity()[:1]
    shown = [mixed, estimate.transmission, batch.targets["transmission"]]
    optional = estimate.reflection, batch.targets.get("reflection")
    shown += [torch.zeros_like(mixed) if layer is None else layer for layer in optional]
    layers = [x[:1].transpose(0, 1) for x in shown]
    layers = [x if x.shape[2:] == mixed.shape[2:] else F.avg_pool2d(x, 2) for x in layers]
    error = (layers[1].clamp(0, 1) - layers[2]).abs().mean(0, keepdim=True)
    tiles = [display(shrink(layer.cpu(), PANEL_SIDE)) for layer in layers]
    tiles.append(heat_map(shrink(error.cpu(), PANEL_SIDE)[0, 0] / LARGEST_ERROR))
    return np.concatenate(tiles, axis=2)


def inset(estimate: Separation, batch: Batch) -> tuple[tuple[float, float], Picture]:
    """A window's top and left, as shares of the image, and its first three tiles of a panel.

    It lies where M - T has the most edges. That depends on the data alone, so all methods share it.
    """
    layers = [batch.frames.intensity(), estimate.transmission, batch.targets["transmission"]]
    removed = (gamma_encode(layers[0]) - gamma_encode(layers[2])).mean(1)
    edges = removed.diff(dim=1)[:, :, 1:].square() + removed.diff(dim=2)[:, 1:].square()
    # Windows overlap by half, so each covers 2x2 of these cells.
    cells = 2 * INSET_ZOOM
    windows = F.avg_pool2d(F.adaptive_avg_pool2d(edges.cpu(), cells), 2, stride=1)
    row, column = divmod(int(windows.argmax()), cells - 1)
    corner = row / cells, column / cells
    rows, columns = _inset_window(corner, *removed.shape[1:])
    tiles = (shrink(x[:1, :, rows, columns].transpose(0, 1).cpu(), PANEL_SIDE) for x in layers)
    return corner, np.concatenate(list(map(display, tiles)), axis=2)


def _inset_window(corner: Sequence[float], height: int, width: int) -> list[slice]:
    starts = (int(share * side) for share, side in zip(corner, (height, width), strict=True))
    sides = (max(1, side // INSET_ZOOM) for side in (height, width))
    return [slice(start, start + side) for start, side in zip(starts, sides, strict=True)]


def with_inset(picture: Picture, detail: Picture, corner: Sequence[float]) -> Picture:
    """The picture with a box around the inset, and below it the inset at the same size."""
    height, width = picture.shape[1:]
    rows, columns = _inset_window(corner, height, width)
    boxed = picture.transpose(1, 2, 0).copy()
    cv2.rectangle(boxed, (columns.start, rows.start), (columns.stop, rows.stop), INSET_COLOUR)
    enlarged = cv2.resize(detail.transpose(1, 2, 0), (width, height), None, 0, 0, cv2.INTER_CUBIC)
    cv2.rectangle(enlarged, (0, 0), (width - 1, height - 1), INSET_COLOUR)
    return np.concatenate([boxed, enlarged], dtype=np.uint8).transpose(2, 0, 1)


def captioned(picture: Picture, text: str) -> Picture:
    """With a line of text above it, made smaller if that is what it takes to fit."""
    width = picture.shape[2]
    bar = np.full((CAPTION_HEIGHT, width, 3), 255, np.uint8)
    (natural_width, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
    size = 0.5 * min(1, (width - 6) / max(natural_width, 1))
    cv2.putText(bar, text, (3, 17), cv2.FONT_HERSHEY_SIMPLEX, size, (0, 0, 0), 1, cv2.LINE_AA)
    return np.concatenate([bar.transpose(2, 0, 1), picture], axis=1)


def sheet(rows: list[list[Picture]], gap: int = 4) -> Picture:
    """A grid on white, with each picture at the top left of its cell."""
    heights = [max(picture.shape[1] for picture in row) + gap for row in rows]
    width = max(picture.shape[2] for row in rows for picture in row) + gap
    page = np.full((3, sum(heights) - gap, width * max(map(len, rows)) - gap), 255, np.uint8)
    for row, top in zip(rows, np.cumsum([0, *heights[:-1]]), strict=True):
        for column, picture in enumerate(row):
            left = column * width
            page[:, top : top + picture.shape[1], left : left + picture.shape[2]] = picture
    return page
