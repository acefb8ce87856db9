"""Running local layers on a large image a few rows at a time."""

from collections.abc import Callable

import torch
from torch import Tensor

# A strip's activations then stay in a processor's cache, and in memory that is already mapped.
STRIP_PIXELS = 80_000


def in_strips(layers: Callable[..., Tensor], images: list[Tensor], reach: int) -> Tensor:
    """`layers(*images)`, for layers whose output row depends only on rows within `reach`.

    Heights are multiples of that of `images[0]`, in whose rows `reach` is counted. Strips help
    only inference on a CPU; elsewhere the whole image is passed.
    """
    if torch.is_grad_enabled() or not images[0].is_cpu or torch.compiler.is_compiling():
        return layers(*images)
    height = images[0].shape[2]
    pixels = max(image[:, 0].numel() for image in images)
    rows = max(12 * reach, STRIP_PIXELS * height // pixels)
    if rows >= height:
        return layers(*images)

    whole = None
    for top in range(0, height, rows):
        start, bottom = max(top - reach, 0), min(top + rows, height)
        stop = min(bottom + reach, height)
        strip = layers(*(_rows(image, start, stop, height) for image in images))
        if whole is None:
            batch, channels, strip_height, width = strip.shape
            shape = batch, channels, strip_height // (stop - start) * height, width
            whole = torch.empty(shape, dtype=strip.dtype, memory_format=torch.channels_last)
        _rows(whole, top, bottom, height).copy_(
            _rows(strip, top - start, bottom - start, stop - start)
        )
    assert whole is not None
    return whole


def _rows(image: Tensor, start: int, stop: int, out_of: int) -> Tensor:
    scale = image.shape[2] // out_of
    return image[:, :, start * scale : stop * scale]
