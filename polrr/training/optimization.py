"""The optimizer, its schedule, and the guard that keeps non-finite gradients from the weights."""

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from polrr.training.muon import Muon
from polrr.training.weights import named_like
from polrr.utils.building import Spec
from polrr.utils.errors import UserError, require, require_share

# Muon suits hidden layers. Those this narrow are inputs and outputs, and stay with the optimizer.
NARROWEST_MUON_LAYER = 16
# What torch's schedulers call the length of the run.
LENGTH_ARGUMENTS = ("T_max", "total_steps", "total_iters")


@dataclass
class GroupSettings:
    """None leaves the value of `OptimSettings`."""

    lr: float | None = None
    weight_decay: float | None = None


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
    average: float | None
    # By a pattern of parameter names. The first that matches counts.
    groups: dict[str, GroupSettings] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("lr", "muon_lr", "clip_norm", "drop_at_epoch"):
            value = getattr(self, name)
            require(value is None or 0 < value < math.inf, f"optim.{name}", value, "more than 0")
        for name in ("weight_decay", "warmup_steps"):
            require(getattr(self, name) >= 0, f"optim.{name}", getattr(self, name), "0 or more")
        betas = [0 <= beta < 1 for beta in self.betas]
        require(betas == [True, True], "optim.betas", self.betas, "two from 0 to below 1")
        require_share("optim.decay_share", self.decay_share)
        require(0 <= (self.average or 0) < 1, "optim.average", self.average, "0 to below 1")
        for pattern, group in self.groups.items():
            for name, value in asdict(group).items():
                key = f"optim.groups.{pattern}.{name}"
                require(0 <= (value or 0) < math.inf, key, value, "0 or more")


class Optimizer:
    """Any torch optimizer and scheduler and, given `muon_lr`, Muon for the hidden layers.

    `extra` holds trained weights that are not the model's, such as a discriminator's.
    """

    def __init__(
        self,
        model: nn.Module,
        settings: OptimSettings,
        optimizer: Mapping[str, Any],
        extra: nn.Module | None = None,
    ) -> None:
        self.settings = settings
        self.parameters = _trained(model)
        if not self.parameters:
            raise UserError("The model has no weights to train. Freeze fewer, or use eval method=.")
        rest, groups = self.parameters, []
        for pattern, group in settings.groups.items():
            chosen, rest = _split(rest, set(named_like(model, pattern, "optim.groups")))
            expected = "weights that are trained, and in no earlier group"
            require(bool(chosen), "optim.groups", pattern, expected)
            own = {name: value for name, value in asdict(group).items() if value is not None}
            groups.append({"params": chosen, **own})
        hidden, rest = _split(rest, set(filter(_is_hidden, rest if settings.muon_lr else [])))
        extras = _trained(extra) if extra else []
        self.parameters = self.parameters + extras
        decay = settings.weight_decay
        offered = {
            "params": [{"params": rest + extras}, *groups] if groups else rest + extras,
            "lr": settings.lr,
            "betas": settings.betas,
            "weight_decay": decay,
        }
        spec = Spec.parse("optimizer", optimizer, base=torch.optim.Optimizer, supplied=offered)
        usable = not issubclass(spec.cls, torch.optim.LBFGS | torch.optim.SparseAdam)
        require(usable, "optimizer", spec.name, "one that steps on a single dense gradient")
        with _refusing("optimizer"):
            self.parts: list[torch.optim.Optimizer] = [spec.build(**offered)]
        if settings.muon_lr and hidden:
            self.parts.append(Muon(hidden, settings.muon_lr, decay, settings.betas[0]))
        self.schedulers: list[LRScheduler] = []
        # The rate of the latest step, for the log.
        self.rate = settings.lr

    def schedule(self, settings: Mapping[str, Any], total_steps: int | None) -> None:
        """Follow a torch scheduler, in place of the drop and the decay of `OptimSettings`."""
        offered = dict.fromkeys(LENGTH_ARGUMENTS if total_steps else (), total_steps)
        spec = Spec.parse("schedule", settings, base=LRScheduler, supplied=["optimizer", *offered])
        with _refusing("schedule"):
            self.schedulers = [spec.build(optimizer=part, **offered) for part in self.parts]

    def rate_factor(self, step: int, epoch: float, share_done: float) -> float:
        """Linear warm-up, a tenfold drop at an epoch, and a linear decay to 0 at the end."""
        settings = self.settings
        warmup = min(1, (step + 1) / max(settings.warmup_steps, 1))
        if self.schedulers:
            return warmup
        drop = 0.1 if epoch >= (settings.drop_at_epoch or math.inf) else 1
        decay = min(1, (1 - share_done) / settings.decay_share) if settings.decay_share else 1
        return warmup * drop * decay

    def step(self, rate_factor: float) -> Tensor:
        """Apply and clear the gradients, and return their norm. Unless it is finite, drop them."""
        gradients = [each.grad for each in self.parameters if each.grad is not None]
        norm = nn.utils.get_total_norm(gradients)
        if self.settings.clip_norm:
            nn.utils.clip_grads_with_norm_(self.parameters, self.settings.clip_norm, norm)
        self.rate = self.parts[0].param_groups[0]["lr"] * rate_factor
        if not norm.is_cpu:
            self._update_blindly(rate_factor, norm.isfinite())
        elif norm.isfinite():
            self._update(rate_factor)
        self._advance_schedule()
        for parameter in self.parameters:
            parameter.grad = None
        return norm

    def _update(self, rate_factor: float) -> None:
        for optimizer in self.parts:
            scheduled = [group["lr"] for group in optimizer.param_groups]
            for group in optimizer.param_groups:
                group["lr"] = group["lr"] * rate_factor
            optimizer.step()
            # Put back, since a scheduler derives each rate from the one before.
            for group, rate in zip(optimizer.param_groups, scheduled, strict=True):
                group["lr"] = rate

    @torch.no_grad()
    def _update_blindly(self, rate_factor: float, is_finite: Tensor) -> None:
        """Reading `is_finite` would make the host wait for a GPU, so a bad step is undone there."""
        is_dropped = ~is_finite
        for parameter in self.parameters:
            if parameter.grad is not None:  # So the update is finite, and new moments start at 0.
                parameter.grad.masked_fill_(is_dropped, 0)
        states = (state for optimizer in self.parts for state in optimizer.state.values())
        moments = [x for state in states for x in state.values() if isinstance(x, Tensor)]
        on_device = (x for x in (*self.parameters, *moments) if x.device == is_finite.device)
        tensors = [x for x in on_device if x.is_floating_point()]
        # Times 0 or 1, since `where` would launch a kernel for each tensor.
        before = torch._foreach_mul(tensors, is_dropped.float())
        self._update(rate_factor)
        torch._foreach_mul_(tensors, is_finite.float())
        torch._foreach_add_(tensors, before)

    def validated(self, error: float) -> None:
        """For the one scheduler that follows the validation error rather than the steps."""
        for scheduler in self.schedulers:
            if isinstance(scheduler, ReduceLROnPlateau):
                scheduler.step(error)

    def _advance_schedule(self) -> None:
        for scheduler in self.schedulers:
            if not isinstance(scheduler, ReduceLROnPlateau):
                # torch warns if no update came first, as when one was dropped or is replayed.
                with _refusing("schedule"), warnings.catch_warnings(action="ignore"):
                    scheduler.step()

    def state_dict(self) -> list[dict[int, Any]]:
        """The moments alone: rates and the like always come from the settings."""
        return [optimizer.state_dict()["state"] for optimizer in self.parts]

    def load_state_dict(self, states: list[dict[int, Any]], step: int, errors: list[float]) -> None:
        """The schedule is replayed rather than stored, so that it too follows the settings."""
        same_kind = len(states) == len(self.parts)
        expected = "the run's own choice of optimizer"
        require(same_kind, "optim.muon_lr", self.settings.muon_lr, expected)
        for optimizer, state in zip(self.parts, states, strict=True):
            optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
        for _ in range(step if self.schedulers else 0):
            self._advance_schedule()
        for error in errors:
            self.validated(error)


@contextmanager
def _refusing(key: str) -> Iterator[None]:
    """torch's optimizers and schedulers report a bad setting as a ValueError."""
    try:
        yield
    except ValueError as error:
        raise UserError(f"{key}: {error}") from error


def _trained(module: nn.Module) -> list[nn.Parameter]:
    return [each for each in module.parameters() if each.requires_grad]


def _split(
    parameters: list[nn.Parameter], chosen: set[nn.Parameter]
) -> tuple[list[nn.Parameter], list[nn.Parameter]]:
    return [x for x in parameters if x in chosen], [x for x in parameters if x not in chosen]


def _is_hidden(parameter: Tensor) -> bool:
    is_wide = parameter.ndim in (2, 4) and min(parameter.shape[:2]) >= NARROWEST_MUON_LAYER
    # A kernel is channels-last only if it belongs to a convolution.
    return is_wide and parameter.movedim(1, -1).is_contiguous()
