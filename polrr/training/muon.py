"""Muon (Jordan et al., 2024): momentum whose singular values are all brought near 1."""

from collections.abc import Iterable

import torch
from torch import Tensor

# Of the quintic Newton-Schulz iteration, as in `torch.optim.Muon`.
COEFFICIENTS, ITERATIONS = (3.4445, -4.775, 2.0315), 5


class Muon(torch.optim.Optimizer):
    """`torch.optim.Muon` for kernels as well as matrices, and in fp32.

    torch's own computes in bf16, which takes longer than the whole step on a CPU without it.
    """

    def __init__(
        self, params: Iterable[Tensor], lr: float, weight_decay: float, momentum: float
    ) -> None:
        super().__init__(params, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            weights = [each for each in group["params"] if each.grad is not None]
            directions = [self._direction(each, group["momentum"]) for each in weights]
            for weight, update in zip(weights, orthogonalized(directions), strict=True):
                rate = group["lr"] * max(1, update.shape[0] / update.shape[1]) ** 0.5
                target = weight.mul_(1 - group["lr"] * group["weight_decay"]).movedim(1, -1)
                target.sub_(update.reshape_as(target), alpha=rate)

    def _direction(self, weight: Tensor, decay: float) -> Tensor:
        """Nesterov's momentum, as a matrix."""
        assert weight.grad is not None
        gradient, state = weight.grad.movedim(1, -1).flatten(1), self.state[weight]
        if not state:
            state["momentum_buffer"] = torch.zeros_like(gradient)
        return gradient.lerp(state["momentum_buffer"].lerp_(gradient, 1 - decay), decay)


def orthogonalized(matrices: list[Tensor]) -> list[Tensor]:
    """Iterates on the small Gram matrices, and on all of one size at once."""
    wide = [x.T if len(x) > x.shape[1] else x for x in matrices]
    roots = {
        size: iter(_inverse_roots(torch.stack([x @ x.T for x in wide if len(x) == size])))
        for size in set(map(len, wide))
    }
    results = (next(roots[len(x)]) @ x for x in wide)
    return [x if x.shape == old.shape else x.T for x, old in zip(results, matrices, strict=True)]


def _inverse_roots(grams: Tensor) -> Tensor:
    """Roughly G^(-1/2) for each of `(B, N, N)`."""
    linear, cubic, quintic = COEFFICIENTS
    power = grams.diagonal(0, 1, 2).sum(1).clamp_min(1e-14).view(-1, 1, 1)
    identity = torch.eye(grams.shape[1], device=grams.device)
    product, grams = identity * power.rsqrt(), grams / power
    for _ in range(ITERATIONS):
        factor = grams.baddbmm(grams, grams, beta=cubic, alpha=quintic).add_(identity, alpha=linear)
        product, grams = factor @ product, factor @ grams @ factor
    return product
