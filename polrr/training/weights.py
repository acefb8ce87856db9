"""What a recipe may do to a model's weights: freeze some, grow them, and keep their average."""

import copy
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from polrr.models.separator import Separator
from polrr.utils.errors import UserError

# The average starts by following the weights closely, so that it soon forgets the untrained ones.
AVERAGE_WARMUP_STEPS = 10


def named_like(network: nn.Module, pattern: str, key: str) -> list[nn.Parameter]:
    """The pattern names a module or a parameter, such as `f` or `*.encoder`."""
    parameters = dict(network.named_parameters())
    found = [each for name, each in parameters.items() if fnmatchcase(f"{name}.", f"{pattern}.*")]
    if not found:
        parts = dict.fromkeys(".".join(name.split(".")[:-1][:2]) or name for name in parameters)
        raise UserError(f"{key}: no weight is named {pattern}. There are: {', '.join(parts)}.")
    return found


def freeze(network: nn.Module, patterns: Sequence[str]) -> None:
    for pattern in patterns:
        for parameter in named_like(network, pattern, "freeze"):
            parameter.requires_grad_(False)


@torch.no_grad()
def grow(network: nn.Module, smaller: Mapping[str, Tensor]) -> int:
    """Copy each tensor into the corner of its namesake. Returns how many values were copied.

    The old outputs of a layer give its new inputs no weight, so they compute what they did. A
    layer whose input joins several equal parts says so with `input_parts`.
    """
    ours, copied = network.state_dict(), 0
    for name, old in smaller.items():
        if name not in ours:
            raise UserError(f"grow=true: the model has no place for the checkpoint's {name}.")
        new = ours[name]
        if new.ndim != old.ndim or any(a < b for a, b in zip(new.shape, old.shape, strict=True)):
            raise UserError(
                f"grow=true: {name} is {tuple(new.shape)} in the model, which is smaller than the"
                f" checkpoint's {tuple(old.shape)}."
            )
        if new.ndim > 1:
            layer = network.get_submodule(name.rpartition(".")[0])
            if isinstance(layer, nn.ConvTranspose2d):
                new, old = new.transpose(0, 1), old.transpose(0, 1)
            new[: len(old)] = 0
            new, old = (x.unflatten(1, (getattr(layer, "input_parts", 1), -1)) for x in (new, old))
        new[tuple(map(slice, old.shape))] = old
        copied += old.numel()
    return copied


class WeightAverage:
    """An exponential moving average of a model's trained weights, as a model of its own."""

    def __init__(self, model: Separator, decay: float) -> None:
        self.model = copy.deepcopy(model).requires_grad_(False)
        self.decay = decay
        self._source = model
        pairs = zip(self.model.parameters(), model.parameters(), strict=True)
        self._ours, self._theirs = zip(*(x for x in pairs if x[1].requires_grad), strict=True)

    def update(self, step: int) -> None:
        decay = min(self.decay, step / (step + AVERAGE_WARMUP_STEPS))
        get_ema_multi_avg_fn(decay)(list(self._ours), list(self._theirs), step)

    def current(self) -> Separator:
        """The average, with the source's buffers, such as a normalization's statistics."""
        for ours, theirs in zip(self.model.buffers(), self._source.buffers(), strict=True):
            ours.copy_(theirs)
        return self.model
