"""The shipped model: a network that looks at a small copy of the view and predicts a filter."""

from collections.abc import Sequence
from functools import cache, partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.models.pane import evidence, outputs
from polrr.models.pane.attention import LocalAttentionPool
from polrr.models.pane.features import symmetrized
from polrr.models.pane.filter_maps import Filter
from polrr.models.pane.filtering import MosaicFilter, filter_stack
from polrr.models.pane.refinement import Refinement
from polrr.models.pane.unet import ContextUNet
from polrr.models.pane.zoom import zoomed_into_mask
from polrr.models.separation import Separation
from polrr.polarization.frames import Frames
from polrr.polarization.symmetry import SYMMETRIES, Symmetry
from polrr.utils.errors import require
from polrr.utils.hardware import full_precision

HEAD_WIDTH = 16
# The Gaussians that polarization is averaged over, as shares of the view. The angle of incidence
# changes across a view, so near edges are the most apt, and far ones the most numerous.
REACHES = (0.2, 0.6)


class PaneNet(nn.Module):
    """T = M - glass (a I + b Q + c U + d), at the sensor's resolution.

    The maps a to d are predicted on `grid` points a side, whatever the view's size, so a full
    frame costs the network no more than a training view. Detail comes from the samples.

    `refine_width` adds a second pass, which sees the first one's T and R, and the user's mask.
    Nothing is removed from a view whose R is under `guard` times its expected error.
    """

    all_colours = True
    sensor_resolution = True

    def __init__(
        self, width: int = 32, grid: int = 64, refine_width: int = 0, guard: float = 0.9
    ) -> None:
        super().__init__()
        require(grid in range(8, 513, 8), "model.grid", grid, "a multiple of 8, up to 512")
        require(4 <= width <= 256, "model.width", width, "4 to 256")
        fits = refine_width in range(0, 257, 8)
        require(fits, "model.refine_width", refine_width, "a multiple of 8, from 0 to 256")
        require(guard >= 0, "model.guard", guard, "0 or more")
        self.grid, self.guard = grid, guard

        inputs, typical = evidence.INPUTS, [*outputs.TYPICAL, *[0.0] * HEAD_WIDTH]
        self.unet = ContextUNet(ColourPool(inputs, width), width, len(typical), normalized=True)
        fine, half, quarter, _ = self.unet.widths
        values = len(evidence.POLARIZATIONS)
        self.down_pool = LocalAttentionPool(fine, values, quarter, REACHES, block=4, stride=4)
        self.up_pool = LocalAttentionPool(half, values, half, REACHES, block=4)
        self.unet.head.bias.data = torch.tensor(typical)
        self.colour_entry = nn.Linear(inputs, HEAD_WIDTH)
        self.colour_head = nn.Linear(HEAD_WIDTH, outputs.COLOUR_CHANNELS, bias=False)
        self.colour_head.weight.data *= 0.1
        self.mosaic_filter = MosaicFilter()
        self.refinement = Refinement(width, refine_width, len(typical)) if refine_width else None

    def forward(self, frames: Frames) -> Separation:
        return self.apply_filter(frames, self.predict_filter(frames))

    def predict_filter(self, frames: Frames, symmetries: Sequence[Symmetry] = SYMMETRIES) -> Filter:
        """The mean over flips and turns of the view, so that turning the camera only turns T."""
        if self.training:
            # Small views get cells of two pixels a side, and so are quick to learn from.
            cells = max(max(frames.size) // 16, 1) * 8
            return self._predict(frames, min(cells, self.grid), SYMMETRIES[:1])
        predict = partial(self._predict, grid=self.grid, symmetries=symmetries)
        return predict(frames) if frames.mask is None else zoomed_into_mask(predict, frames)

    def apply_filter(self, frames: Frames, filter: Filter) -> Separation:
        """The filter may be that of an earlier frame. R is computed when it is first asked for."""
        with full_precision(filter.transmission.angles):
            if frames.layout:
                mixed = cache(torch.no_grad()(partial(self.mosaic_filter, frames, filter.mixture)))
                transmission = self.mosaic_filter(frames, filter.transmission)
            else:
                mixed = cache(frames.intensity)
                transmission = filter_stack(frames, filter.transmission, self.training)
            if frames.mask is not None:
                transmission = mixed().lerp(transmission, frames.mask)
        return Separation(transmission, lambda: (mixed() - transmission).relu_(), **filter.named)

    def _predict(self, frames: Frames, grid: int, symmetries: Sequence[Symmetry]) -> Filter:
        with torch.autocast(frames.device.type, enabled=False):
            seen = evidence.gather_evidence(frames, grid)
        inputs = [(seen.of_colours, evidence.COLOUR_PARITY), (seen.of_view, evidence.VIEW_PARITY)]
        maps = symmetrized(self._network, inputs, outputs.PARITY, symmetries)
        with full_precision(maps):
            return outputs.to_filter(maps, seen, frames, None if self.training else self.guard)

    def _network(self, of_colours: Tensor, of_view: Tensor) -> Tensor:
        """From `Evidence` to the outputs for each colour, `(B, C, N, grid, grid)`."""
        small_copy, close_up = evidence.at_both_scales(of_colours.movedim(2, -1))
        values = torch.stack([of_colours[:, :, i] for i in evidence.POLARIZATIONS], dim=2).mean(1)
        pools = partial(self.down_pool, values), partial(self.up_pool, F.avg_pool2d(values, 2))
        shared, hidden = self.unet(small_copy, *pools)
        if self.refinement:
            shared, head_on = self.refinement(shared, hidden, of_view)
        else:
            head_on = torch.full_like(shared[:, :1], outputs.NEVER)

        shared, code = shared.movedim(1, -1)[:, None].tensor_split([-HEAD_WIDTH], dim=-1)
        own = self.colour_head(F.silu(self.colour_entry(close_up) + code))
        shared = torch.cat([shared, head_on.movedim(1, -1)[:, None]], dim=-1)
        own = F.pad(own, (0, shared.shape[-1] - own.shape[-1]))
        return (shared + own).movedim(-1, 2).contiguous()


class ColourPool(nn.Module):
    """Each colour's evidence goes through a hidden layer of its own before they are averaged."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.each, self.all = nn.Linear(inputs, 2 * width), nn.Linear(2 * width, width)

    def forward(self, pixels: Tensor) -> Tensor:
        """`(B, C, H, W, inputs)` to `(B, width, H, W)`."""
        return self.all(F.silu(self.each(pixels)).mean(1)).permute(0, 3, 1, 2)
