"""Attention pooling over a Gaussian neighbourhood."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.utils.hardware import full_precision

HEADS = 6


class LocalAttentionPool(nn.Module):
    """Local means of measured values, each over the pixels that one head trusts.

    The network need only say which edges are the reflection's. Their mean dQ/dI is then that
    layer's polarization, as precisely as it was measured. `reaches` are the Gaussians' sigmas, as
    shares of the view, and `block` is a side of pixels that is far below them.
    """

    def __init__(
        self,
        inputs: int,
        values: int,
        outputs: int,
        reaches: Sequence[float],
        block: int,
        stride: int = 1,
    ) -> None:
        super().__init__()
        self.reaches, self.block, self.stride = reaches, block, stride
        self.trust = nn.Conv2d(inputs, HEADS, 1)
        self.trust.weight.data *= 3
        self.mix = nn.Linear(HEADS * (1 + values) * len(reaches), outputs)

    def forward(self, values: Tensor, x: Tensor) -> Tensor:
        """`(B, outputs, S / stride, S / stride)`, from values and features of side S."""
        logits = self.trust(x).float()
        with full_precision(x):
            weights = (F.softplus(logits).square() + 1e-4)[:, :, None]
            weighted = torch.cat([weights, weights * values[:, None]], dim=2)
            blocks = F.avg_pool2d(weighted.flatten(1, 2), self.block).unflatten(1, (HEADS, -1))
            results = []
            for reach in self.reaches:
                blur = _gaussian(blocks.shape[-1], x.shape[-1] // self.stride, reach, x.device)
                weight_sum, totals = (blur @ blocks @ blur.T).tensor_split([1], dim=2)
                results += [0.3 * weight_sum.log(), totals / weight_sum]
        return self.mix(torch.cat(results, dim=2).flatten(1, 2).movedim(1, -1)).movedim(-1, 1)


def _gaussian(old: int, new: int, reach: float, device: torch.device) -> Tensor:
    source, target = ((torch.arange(n, device=device) + 0.5) / n for n in (old, new))
    # The floor keeps the tails out of the denormal range, where processors crawl.
    return (((target[:, None] - source) / reach).square() / -2).clamp_min(-20).softmax(1)
