"""The weighted sum of a recipe's losses."""

import copy
import inspect

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F

from polrr.data.batch import Batch
from polrr.losses.terms import TARGET, Term
from polrr.models.separation import Separation
from polrr.models.separator import channels_last, fold_colours
from polrr.models.vgg import VGG
from polrr.polarization.tone import gamma_encode
from polrr.utils.errors import UserError
from polrr.utils.hardware import autocast, uses_bf16


class Objective(nn.Module):
    """Calls each term as `loss(*inputs, mask)`, a colour at a time unless it has `all_colours`.

    A term's trained weights learn from the same value as the model, unless it has a method
    `own_loss(*inputs, mask)`, as a discriminator does. Then they learn from that alone.
    """

    def __init__(
        self, terms: dict[str, Term], vgg: VGG | None, device: torch.device, precision: str = "auto"
    ) -> None:
        super().__init__()
        if vgg and uses_bf16(device, precision):
            # Autocast would convert these frozen weights again on every call.
            vgg = copy.deepcopy(vgg)
            vgg.layers.bfloat16()
        self.terms = terms
        self.losses = nn.ModuleList(term.spec.build(vgg=vgg) for term in terms.values())
        for (name, term), loss in zip(terms.items(), self.losses, strict=True):
            _check_arity(name, term, loss)
        self.precision = precision
        self.waiting: list[str] = []
        channels_last(self).to(device)

    @property
    def targets(self) -> set[str]:
        return {name for term in self.terms.values() for name in term.targets}

    def advance(self, share_done: float) -> None:
        """Skip the terms whose `start` the run has not reached."""
        self.waiting = [name for name, term in self.terms.items() if share_done < term.start]

    def trained_terms(self) -> dict[str, nn.Module]:
        """The terms that have weights of their own to train, save and resume."""
        pairs = zip(self.terms, self.losses, strict=True)
        return {name: x for name, x in pairs if any(p.requires_grad for p in x.parameters())}

    def forward(self, estimate: Separation, batch: Batch) -> tuple[Tensor, Tensor]:
        """What to minimize, and the weighted terms in the order of `terms`; 0 for a skipped one."""
        values, own_losses = [], []
        for (name, term), loss in zip(self.terms.items(), self.losses, strict=True):
            lacks_target = not term.targets <= batch.targets.keys()
            if name in self.waiting or (term.optional and lacks_target):
                values.append(batch.mask.new_zeros(()))
                continue
            arguments = _arguments(name, term, estimate, batch)
            if not getattr(loss, "all_colours", False):
                arguments = [fold_colours(each, batch.frames.colours) for each in arguments]
            with autocast(batch.mask.device, self.precision):
                if own_loss := getattr(loss, "own_loss", None):
                    own_losses.append(own_loss(*(each.detach() for each in arguments)).float())
                    fixed = {key: weight.detach() for key, weight in loss.named_parameters()}
                    value = functional_call(loss, fixed, tuple(arguments))
                else:
                    value = loss(*arguments)
            values.append(term.weight * value.float())
        weighted = torch.stack(values)
        return sum(own_losses, weighted.sum()), weighted.detach()


def _arguments(key: str, term: Term, estimate: Separation, batch: Batch) -> list[Tensor]:
    """The term's inputs and the mask, at one resolution. Named outputs stay as they are."""
    images = {name: _find(key, name, estimate, batch) for name in term.names}
    mask, frames = batch.mask, batch.frames
    sized = [name for name in images if name not in estimate.named]
    sizes = {mask.shape[-2:], *(images[name].shape[-2:] for name in sized)}
    if frames.layout and frames.size in sizes:

        def at_planes(image: Tensor) -> Tensor:
            return F.avg_pool2d(image, 2) if image.shape[-2:] == frames.sensor_size else image

        images |= {name: at_planes(images[name]) for name in sized}
        mask = at_planes(mask)
    inputs = [sum((images[name] for name in rest), images[first]) for first, *rest in term.inputs]
    channels = inputs[0].shape[1] if inputs[0].ndim == 4 else 1
    if channels > mask.shape[1] > 1:  # Each colour's angles share its mask.
        mask = mask.repeat_interleave(channels // mask.shape[1], 1)
    return [*(map(_coded, inputs) if term.gamma_coded else inputs), mask]


def _find(key: str, name: str, estimate: Separation, batch: Batch) -> Tensor:
    if name == "mixed":
        return batch.frames.intensity()
    if name == "mixed_planes":
        return batch.frames.planes().flatten(1, 2)
    targets = {TARGET + each: target for each, target in batch.targets.items()}
    available = estimate.layers | estimate.named | targets
    if name in available:
        return available[name]
    lack, fix = "this model gives none", f"Set loss.{key}.weight=0"
    if name.startswith(TARGET):
        lack = f"{batch.names[0]} has none"
        if name.startswith(f"{TARGET}reflection") and "reflection" not in batch.targets:
            fix = "Set supervise_reflection=false, to leave out every term that needs the true R"
        elif name.endswith("_planes"):
            fix = "Use a loss on the mean of the angles, such as loss=paper"
        else:
            fix += f", or loss.{key}.optional=true to skip it there"
    raise UserError(
        f"loss.{key} needs a {name}, and {lack}. {fix}. A term can name:"
        f" {', '.join(['mixed', 'mixed_planes', *available])}."
    )


def _check_arity(key: str, term: Term, loss: nn.Module) -> None:
    try:
        inspect.signature(loss.forward).bind(*term.inputs, "mask")
    except TypeError as error:
        raise UserError(
            f"loss.{key}: {term.spec.name} cannot be called with {len(term.inputs)} inputs and"
            f" the mask ({error})."
        ) from error


def _coded(linear: Tensor) -> Tensor:
    """Gamma coding that keeps the sign, so that a negative estimate is still pulled back."""
    return linear.sign() * gamma_encode(linear.abs())
