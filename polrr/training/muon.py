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
            for weight in (each for each in group["params"] if each.grad is not None):
                gradient, state = weight.grad.movedim(1, -1).flatten(1), self.state[weight]
                if not state:
                    state["momentum_buffer"] = torch.zeros_like(gradient)
                momentum = state["momentum_buffer"].lerp_(gradient, 1 - group["momentum"])
                update = orthogonalized(gradient.lerp(momentum, group["momentum"]))
                rate = group["lr"] * max(1, update.shape[0] / update.shape[1]) ** 0.5
                target = weight.mul_(1 - group["lr"] * group["weight_decay"]).movedim(1, -1)
                target.sub_(update.view_as(target), alpha=rate)


def orthogonalized(matrix: Tensor) -> Tensor:
    """Iterates on the small Gram matrix, so that the wide one is multiplied only twice."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalized(matrix.T).T.contiguous()
    linear, cubic, quintic = COEFFICIENTS
    matrix = matrix / matrix.norm().clamp_min(1e-7)
    gram = matrix @ matrix.T
    product = identity = torch.eye(len(gram), device=gram.device)
    for _ in range(ITERATIONS):
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic).add_(
            identity, alpha=linear
        )
        product, gram = factor @ product, factor @ gram @ factor
    return product @ matrix
