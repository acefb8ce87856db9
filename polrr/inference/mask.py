"""The user's mask of the glass."""

from os import PathLike
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image, ImageOps
from torch import Tensor

from polrr.utils.errors import UserError

# A mask has soft edges at most. With a larger share of greys it is some other picture.
MOST_GREY = 0.3


def read_mask(source: str | PathLike[str] | ArrayLike) -> Tensor:
    """`(1, 1, H, W)`: 1 where the image is nearer to its brightest than to black, and else 0."""
    name = "mask"
    if isinstance(source, str | PathLike):
        name, source = f"mask={source}", _read_file(Path(source))
    values = np.asarray(source.detach().float().cpu() if isinstance(source, Tensor) else source)
    is_image = values.ndim == 2 or (values.ndim == 3 and values.shape[2] in (1, 3, 4))
    if not is_image or values.dtype.kind not in "buif" or not np.isfinite(values).all():
        raise UserError(
            f"{name}: expected an image of numbers, (H, W) or (H, W, 3), white on the glass. Got"
            f" {values.dtype} {values.shape}."
        )
    channels = np.atleast_3d(values)
    brightness = channels[..., :3].max(2).astype(np.float32)
    if channels.shape[2] == 4:  # What is transparent was not painted.
        brightness *= channels[..., 3]
    white = brightness.max(initial=0)
    if white == 0:
        raise UserError(f"{name} is empty. Paint the glass white, and the rest black.")
    if np.mean((brightness > 0.1 * white) & (brightness < 0.9 * white)) > MOST_GREY:
        raise UserError(f"{name} is mostly grey. Paint the glass white, and the rest black.")
    return torch.from_numpy(brightness > white / 2).float()[None, None]


def _read_file(path: Path) -> ArrayLike:
    try:
        with Image.open(path) as image:
            upright = ImageOps.exif_transpose(image)
            # Converting would clip the values of more than 8 bits.
            return np.array(upright if upright.mode[0] in "IF" else upright.convert("RGBA"))
    except (OSError, Image.DecompressionBombError) as error:
        raise UserError(f"mask={path} cannot be read as an image: {error}") from error
