"""Running local layers on a large image a few rows at a time."""

from collections.abc import Callable

import torch
from torch import Tensor

# A strip's activations are small, and so reuse memory that is already mapped.
STRIP_PIXELS = 120_000


def in_strips(
    layers: Callable[..., list[Tensor]], images: list[Tensor], reach: int
) -> list[Tensor]:
    """`layers(*images)`, for layers whose output rows depend only on rows within `reach`.

    All heights are multiples of that of `images[0]`, in whose rows `reach` is counted. Strips help
    only inference on a CPU; elsewhere the whole image is passed.
    """
    if torch.is_grad_enabled() or not images[0].is_cpu or torch.compiler.is_compiling():
        return layers(*images)
    height = images[0].shape[2]
    pixels = max(image[:, 0].numel() for image in images)
    rows = max(12 * reach, STRIP_PIXELS * height // pixels)
    if rows >= height:
        return layers(*images)

    wholes: list[Tensor] = []
    for top in range(0, height, rows):
        start, bottom = max(top - reach, 0), min(top + rows, height)
        stop = min(bottom + reach, height)
        strips = layers(*(_rows(image, start, stop, height) for image in images))
        wholes = wholes or [_room_for(strip, stop - start, height) for strip in strips]
        for whole, strip in zip(wholes, strips, strict=True):
            inner = _rows(strip, top - start, bottom - start, stop - start)
            _rows(whole, top, bottom, height).copy_(inner)
    return wholes


def _rows(image: Tensor, start: int, stop: int, out_of: int) -> Tensor:
    scale = image.shape[2] // out_of
    return image[:, :, start * scale : stop * scale]


def _room_for(strip: Tensor, rows: int, out_of: int) -> Tensor:
    batch, channels, height, width = strip.shape
    shape = batch, channels, height // rows * out_of, width
    return torch.empty(shape, dtype=strip.dtype, memory_format=torch.channels_last)
