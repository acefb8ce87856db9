"""A batch of views as the sensor sampled them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from polrr.polarization.mosaic import Layout, debayer, join_mosaic, split_mosaic
from polrr.polarization.stokes import ANGLES, mean_of_angles
from polrr.polarization.symmetry import Symmetry


@dataclass(frozen=True)
class Frames:
    """Linear light from 0 to 1, where 1 saturates the sensor."""

    # `(B, C, 4, H, W)`. C is 3 for RGB angle images, and 1 for mono and for a colour mosaic.
    samples: Tensor
    # Where each angle lies in a mosaic's 2x2 tile. None if every pixel has all four.
    layout: Layout | None = None
    # The colours of each 2x2 pixels of `samples`, such as RGGB.
    bayer: str | None = None
    # `(B, 1, *sensor_size)`, 1 where the user says that there is glass.
    mask: Tensor | None = None

    @property
    def colours(self) -> int:
        return 3 if self.bayer else self.samples.shape[1]

    @property
    def sensor_size(self) -> tuple[int, int]:
        """A mosaic has twice the height and width of its angle planes."""
        height, width = self.size
        return (2 * height, 2 * width) if self.layout else (height, width)

    @property
    def period(self) -> int:
        """After how many of the sensor's pixels the angles repeat. In a stack, all have all."""
        return 1 if not self.layout else 4 if self.bayer else 2

    @property
    def device(self) -> torch.device:
        return self.samples.device

    @cached_property
    def mosaic(self) -> Tensor:
        """`(B, *sensor_size)`, for frames that have a layout."""
        assert self.layout
        return join_mosaic(self.samples[:, 0], self.layout)

    def planes(self) -> Tensor:
        """`(B, colours, 4, H, W)`: every colour of every angle, at each pixel of the planes."""
        if not self.bayer:
            return self.samples
        return torch.stack([debayer(each[0], self.bayer) for each in self.samples])

    @property
    def size(self) -> tuple[int, int]:
        """The height and width of the angle planes."""
        return self.samples.shape[-2], self.samples.shape[-1]

    @property
    def form(self) -> tuple[int, Layout | None, str | None]:
        """What frames must share, besides their size, to be joined."""
        return self.samples.shape[1], self.layout, self.bayer

    def intensity(self) -> Tensor:
        """`(B, colours, H, W)`: the mean of the angles, which is the unit of every layer."""
        return self.map(mean_of_angles).planes()[:, :, 0]

    def map(self, function: Callable[[Tensor], Tensor]) -> Frames:
        """With other samples at the same sites."""
        return Frames(function(self.samples), self.layout, self.bayer, self.mask)

    def to(self, device: torch.device) -> Frames:
        mask = None if self.mask is None else self.mask.to(device)
        return Frames(self.samples.to(device), self.layout, self.bayer, mask)

    def crop(self, top: int, left: int, height: int, width: int) -> Frames:
        """A window, in pixels of the planes. An odd offset shifts the colour pattern."""
        samples = self.samples[..., top : top + height, left : left + width]
        bayer = self._moved_bayer(lambda sites: sites[top % 2 :, left % 2 :])
        mask, scale = self.mask, 2 if self.layout else 1
        if mask is not None:
            mask = mask[..., scale * top :, scale * left :][..., : scale * height, : scale * width]
        return Frames(samples, self.layout, bayer, mask)

    def turned(self, symmetry: Symmetry) -> Frames:
        """What the sensor would have given if it had been flipped and turned with the view."""
        layout = None
        if self.layout:
            sites = symmetry.of_image(torch.tensor(self.layout).view(2, 2)).flatten().tolist()
            new_angle = {ANGLES[old]: ANGLES[new] for new, old in enumerate(symmetry.angle_order)}
            layout = tuple(new_angle[angle] for angle in sites)
        bayer = self._moved_bayer(symmetry.of_image)
        mask = None if self.mask is None else symmetry.of_image(self.mask)
        return Frames(symmetry.of_planes(self.samples), layout, bayer, mask)

    def _moved_bayer(self, move: Callable[[Tensor], Tensor]) -> str | None:
        if not self.bayer:
            return None
        # Only whether each side is odd decides which colour lands in the corner.
        height, width = (4 + side % 2 for side in self.size)
        sites = torch.arange(4).view(2, 2).tile(3, 3)[:height, :width]
        return "".join(self.bayer[site] for site in move(sites)[:2, :2].flatten().tolist())


class MosaicFrames(Frames):
    """Frames that are held as their mosaic, and split into planes only for a model that asks."""

    def __init__(
        self, mosaic: Tensor, layout: Layout, bayer: str | None, mask: Tensor | None = None
    ) -> None:
        """`mosaic` is `(B, H, W)`, with even sides."""
        vars(self).update(mosaic=mosaic, layout=layout, bayer=bayer, mask=mask)

    @cached_property
    def samples(self) -> Tensor:
        assert self.layout
        return split_mosaic(self.mosaic, self.layout)[:, None]

    @property
    def size(self) -> tuple[int, int]:
        return self.mosaic.shape[1] // 2, self.mosaic.shape[2] // 2

    @property
    def colours(self) -> int:
        return 3 if self.bayer else 1

    @property
    def device(self) -> torch.device:
        return self.mosaic.device

    def to(self, device: torch.device) -> Frames:
        assert self.layout
        mask = None if self.mask is None else self.mask.to(device)
        return MosaicFrames(self.mosaic.to(device), self.layout, self.bayer, mask)


def join_frames(parts: Sequence[Frames]) -> Frames:
    """One batch from frames of one size. Frames of several forms are developed to planes."""
    if len({part.form for part in parts}) == 1:
        return parts[0].map(lambda _: torch.cat([part.samples for part in parts]))
    return Frames(join_colours([part.planes() for part in parts]))


def join_colours(images: Sequence[Tensor]) -> Tensor:
    """Concatenate `(B, C, ...)` batches. Beside colour, grey is repeated in every channel."""
    channels = max(image.shape[1] for image in images)
    if any(image.shape[1] < channels for image in images):
        images = [torch.cat([image] * (channels // image.shape[1]), 1) for image in images]
    return torch.cat(list(images))
