"""A second pass, which looks at the T and R of the first and corrects its coefficients."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.models.pane.attention import LocalAttentionPool
from polrr.models.pane.features import DARK, FLAT, MOMENTS, log_energy
from polrr.models.pane.unet import ContextUNet, doubled, normalized
from polrr.models.unet import pad_to_multiple
from polrr.utils.hardware import full_precision

# Of `layer_features`, the first `LEAKS` measure the first pass's error.
FEATURES, LEAKS = 24, 10
LARGEST_FEATURE = 4
# Shorter than the first pass's, so that each small pane is judged on its own.
REACHES = (0.08, 0.25)


class Refinement(nn.Module):
    """A U-Net at half the resolution. It starts out changing nothing, so it can be added later."""

    def __init__(self, hidden: int, width: int, outputs: int) -> None:
        super().__init__()
        self.entry = nn.Linear(FEATURES + outputs + hidden, width)
        self.unet = ContextUNet(nn.Conv2d(width, width, 2, 2), width, width, normalized=True)
        self.unet.head.weight.data *= 10
        fine, half, quarter, _ = self.unet.widths
        self.down_pool = LocalAttentionPool(fine, LEAKS, quarter, REACHES, block=2, stride=4)
        self.up_pool = LocalAttentionPool(half, LEAKS, half, REACHES, block=1)
        self.head = nn.Linear(width, 3 + outputs + 1)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, first: Tensor, hidden: Tensor, of_view: Tensor) -> tuple[Tensor, Tensor]:
        """The corrected outputs `(B, N, S, S)`, and the logit that glass is seen head-on."""
        with full_precision(first):
            basis = layer_basis(first[:, :3].detach())
            features = layer_features(basis, first[:, 3:4].detach(), of_view)
        inputs = features, (first / 3).tanh(), normalized(hidden)
        fine = self.entry(torch.cat([x.movedim(1, -1) for x in inputs], dim=-1)).movedim(-1, 1)
        leaks = F.avg_pool2d(pad_to_multiple(features[:, :LEAKS], 16), 2)
        pools = partial(self.down_pool, leaks), partial(self.up_pool, F.avg_pool2d(leaks, 2))
        coarse, _ = self.unet(pad_to_multiple(F.silu(fine), 16), *pools)
        coarse = doubled(coarse)[..., : first.shape[2], : first.shape[3]]
        with full_precision(first):
            result = self.head(F.silu(fine + coarse).movedim(1, -1)).movedim(-1, 1)
            shares, change, head_on = result.tensor_split([3, -1], dim=1)
            # Shares of R, T and V mean the same whichever way the glass faces.
            moved = 0.3 * (shares[:, :, None] * basis).sum(1)
        return first + change + F.pad(moved, (0, 0, 0, 0, 0, first.shape[1] - 3)), head_on


def layer_basis(reflection: Tensor) -> Tensor:
    """`(B, 3, 3, S, S)`: how much of I, Q and U there is in R, in T, and in V.

    V is the polarization at 45 degrees to R's. It is 0 wherever the glass's direction is right
    and the scenes are unpolarized.
    """
    a, b, c = reflection.unbind(1)
    length = (b.square() + c.square() + 0.05).sqrt()
    rows = [a, b, c, 1 - a, -b, -c, torch.zeros_like(a), -c / length, b / length]
    return torch.stack(rows, dim=1).unflatten(1, (3, 3))


def layer_features(basis: Tensor, veil: Tensor, of_view: Tensor) -> Tensor:
    """How the layers look, and how far their edges coincide, which those of true layers do not."""
    iqu, moments, mask = of_view.tensor_split([3, -1], dim=1)
    reflection, transmission, v = (basis * iqu[:, None]).sum(2).split(1, dim=1)
    layers = torch.cat([reflection + veil, transmission - veil], dim=1)
    intensity = iqu[:, :1] + DARK
    gain = (basis[:, 0, 1:].square().sum(1, keepdim=True) + 0.05).log() / 2

    # The edges' moments at each scale, from I, Q and U to R, T and V.
    ii, iq, iu, qq, uu, qu = moments.unflatten(1, (-1, MOMENTS)).unbind(2)
    matrix = torch.stack([ii, iq, iu, iq, qq, qu, iu, qu, uu], dim=2).unflatten(2, (3, 3))
    with_r, with_t = ((matrix * basis[:, None, row, None]).sum(3) for row in (0, 1))
    rr, rt, rv = ((with_r * row[:, None]).sum(2) for row in basis.unbind(1))
    tt, tv = ((with_t * row[:, None]).sum(2) for row in basis[:, 1:].unbind(1))
    energy = (rr + tt).clamp_min(0) + FLAT

    parts = [
        *(3 * rt / energy, 3 * rv / energy, 3 * tv / energy, 6 * v / intensity),
        *((rr - tt) / energy, log_energy(energy)),
        *(2 * layers - 1, (layers.clamp_min(0) + 2 * DARK).log() + 1, 6 * v),
        *(2 * layers[:, :1] / intensity - 1, gain, mask),
    ]
    return torch.cat(parts, dim=1).clamp(-LARGEST_FEATURE, LARGEST_FEATURE)
