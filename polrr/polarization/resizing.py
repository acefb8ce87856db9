"""Antialiased bilinear resizing as two matrix products.

This equals `F.interpolate(antialias=True)`. Unlike it, it runs at any factor on every device and
ONNX backend, and has a quick gradient.
"""

from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

LARGE, BLOCKS = 400, 16


def resize(images: Tensor, size: Sequence[int]) -> Tensor:
    """`(..., H, W)` to `(..., *size)`. At its own size, the result is `images` itself."""
    if not torch.compiler.is_exporting() and images.shape[-2:] == tuple(size):
        return images
    down, across = (
        resampling_matrix(old, new, images)
        for old, new in zip(images.shape[-2:], size, strict=True)
    )
    if torch.compiler.is_exporting() or size[0] < images.shape[-2]:
        return _banded_product(down, images) @ across.T
    return _banded_product(down, images @ across.T)


def _banded_product(matrix: Tensor, images: Tensor) -> Tensor:
    """`matrix @ images`. For a large frame, blocks of rows skip the zeros, which are most of it."""
    new, old = matrix.shape
    if torch.compiler.is_exporting() or max(new, old) < LARGE:
        return matrix @ images
    step, reach = -(-new // BLOCKS), old // new + 2
    blocks = []
    for top in range(0, new, step):
        near = slice(max(top * old // new - reach, 0), (top + step) * old // new + reach)
        blocks.append(matrix[top : top + step, near] @ images[..., near, :])
    return torch.cat(blocks, dim=-2)


def resampling_matrix(old: int, new: int, like: Tensor) -> Tensor:
    """`(new, old)`: triangles as wide as the larger of the two pixels, each summing to 1."""
    make = _triangles if torch.compiler.is_exporting() else _kept_triangles
    return make(old, new, like.dtype, like.device)


def _triangles(old: int, new: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    source, target = ((torch.arange(n, device=device, dtype=dtype) + 0.5) / n for n in (old, new))
    coarser = (0.5 / source[0]).minimum(0.5 / target[0])
    weights = (1 - (target[:, None] - source).abs() * coarser).clamp_min(0)
    return weights / weights.sum(1, keepdim=True)


# Made outside inference mode, since training may ask for the same matrix later.
_kept_triangles = lru_cache(maxsize=32)(torch.inference_mode(False)(_triangles))
