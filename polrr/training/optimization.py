"""The optimizer, its schedule, and the guard that keeps non-finite gradients from the weights."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from polrr.errors import require, require_share

# Muon suits hidden layers. Those this narrow are inputs and outputs, and stay with Adam.
NARROWEST_MUON_LAYER = 16


@dataclass
class OptimSettings:
    lr: float
    betas: tuple[float, float]
    weight_decay: float
    muon_lr: float | None
    clip_norm: float | None
    warmup_steps: int
    drop_at_epoch: int | None
    decay_share: float

    def __post_init__(self) -> None:
        for name in ("lr", "muon_lr", "clip_norm", "drop_at_epoch"):
            value = getattr(self, name)
            require(value is None or 0 < value < math.inf, f"optim.{name}", value, "more than 0")
        for name in ("weight_decay", "warmup_steps"):
            require(getattr(self, name) >= 0, f"optim.{name}", getattr(self, name), "0 or more")
        require(
            [0 <= beta < 1 for beta in self.betas] == [True, True],
            "optim.betas",
            self.betas,
            "two from 0 to below 1",
        )
        require_share("optim.decay_share", self.decay_share)

    def rate_factor(self, step: int, epoch: float, share_done: float) -> float:
        """Linear warm-up, a tenfold drop at an epoch, and a linear decay to 0 at the end."""
        warmup = min(1, (step + 1) / max(self.warmup_steps, 1))
        drop = 0.1 if self.drop_at_epoch is not None and epoch >= self.drop_at_epoch else 1
        decay = min(1, (1 - share_done) / self.decay_share) if self.decay_share else 1
        return warmup * drop * decay


class Optimizer:
    """Fused Adam with decoupled weight decay and, given `muon_lr`, Muon for the hidden layers."""

    def __init__(self, model: nn.Module, settings: OptimSettings) -> None:
        self.settings = settings
        self.parameters = [each for each in model.parameters() if each.requires_grad]
        require(bool(self.parameters), "model", type(model).__name__, "one with weights to train")
        self.hidden = [each for each in self.parameters if settings.muon_lr and _is_hidden(each)]
        others = [each for each in self.parameters if not (settings.muon_lr and _is_hidden(each))]
        decay = settings.weight_decay
        adam = torch.optim.AdamW(
            others, settings.lr, settings.betas, weight_decay=decay, fused=True
        )
        self.parts: list[tuple[torch.optim.Optimizer, float]] = [(adam, settings.lr)]
        # torch's Muon takes only matrices, so it is given views of the kernels.
        self.matrices = [_channels_last(each.detach()).view(len(each), -1) for each in self.hidden]
        if settings.muon_lr and self.hidden:
            muon = torch.optim.Muon(self.matrices, settings.muon_lr, decay, settings.betas[0])
            self.parts.append((muon, settings.muon_lr))

    def step(self, rate_factor: float) -> Tensor:
        """Apply and clear the gradients, and return their norm.

        If it is not finite they are zeroed first, on the device, so the host never has to look.
        """
        gradients = [each.grad for each in self.parameters if each.grad is not None]
        norm = nn.utils.get_total_norm(gradients)
        limit = self.settings.clip_norm or torch.finfo(norm.dtype).max
        # A norm of NaN makes every gradient NaN, and an infinite one makes each 0 or NaN.
        nn.utils.clip_grads_with_norm_(self.parameters, limit, norm)
        for gradient in gradients:
            gradient.nan_to_num_(0, 0, 0)
        for matrix, kernel in zip(self.matrices, self.hidden, strict=True):
            matrix.grad = None if kernel.grad is None else _channels_last(kernel.grad).flatten(1)
        for optimizer, rate in self.parts:
            optimizer.param_groups[0]["lr"] = rate * rate_factor
            optimizer.step()
        for parameter in self.parameters:
            parameter.grad = None
        return norm

    def state_dict(self) -> list[dict[int, Any]]:
        """The moments alone: rates and the like always come from the settings."""
        return [optimizer.state_dict()["state"] for optimizer, _ in self.parts]

    def load_state_dict(self, states: list[dict[int, Any]]) -> None:
        same_kind = len(states) == len(self.parts)
        require(
            same_kind, "optim.muon_lr", self.settings.muon_lr, "the run's own choice of optimizer"
        )
        for (optimizer, _), state in zip(self.parts, states, strict=True):
            optimizer.load_state_dict({**optimizer.state_dict(), "state": state})


def _is_hidden(parameter: Tensor) -> bool:
    if parameter.ndim not in (2, 4) or min(parameter.shape[:2]) < NARROWEST_MUON_LAYER:
        return False
    return _channels_last(parameter).is_contiguous()


def _channels_last(weight: Tensor) -> Tensor:
    return weight.movedim(1, -1)
