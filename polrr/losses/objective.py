"""The weighted sum of a recipe's losses."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from polrr.building import Blueprint
from polrr.errors import UserError, require
from polrr.hardware import autocast, uses_bf16
from polrr.models.separation import Separation
from polrr.models.separator import channels_last
from polrr.models.vgg import VGG
from polrr.polarization.tone import gamma_encode

COMPARISONS = ("transmission", "reflection", "layers")


@dataclass
class Term:
    """`compare` picks the loss's two images: T and its truth, R and its truth, or T and R."""

    blueprint: Blueprint
    weight: float
    compare: str
    gamma_coded: bool


def parse_terms(settings: Mapping[str, Any], supervise_reflection: bool = True) -> dict[str, Term]:
    """The terms of a config's `loss` that take part. One of weight 0 costs nothing."""
    terms = {}
    for name, term in settings.items():
        key = f"loss.{name}"
        require(isinstance(term, Mapping), key, term, "a term with _target_, weight and compare")
        arguments = dict(term)
        weight, compare = arguments.pop("weight", None), arguments.pop("compare", None)
        gamma_coded = arguments.pop("gamma_coded", False)
        require(
            isinstance(weight, int | float) and weight >= 0, f"{key}.weight", weight, "0 or more"
        )
        # `ablation=no_pncc` leaves just this where a recipe has no such term.
        if name == "pncc" and term == {"weight": 0}:
            continue
        require(compare in COMPARISONS, f"{key}.compare", compare, " or ".join(COMPARISONS))
        require(isinstance(gamma_coded, bool), f"{key}.gamma_coded", gamma_coded, "true or false")
        blueprint = Blueprint.parse(key, arguments)
        if weight and (supervise_reflection or compare != "reflection"):
            terms[name] = Term(blueprint, weight, compare, gamma_coded)
    require(bool(terms), "loss", "{}", "at least one term with a weight above 0")
    return terms


class Objective(nn.Module):
    def __init__(
        self, terms: dict[str, Term], vgg: VGG | None, device: torch.device, precision: str = "auto"
    ) -> None:
        super().__init__()
        if vgg and uses_bf16(device, precision):
            # Autocast would convert these frozen weights again on every call.
            vgg = copy.deepcopy(vgg)
            vgg.layers.bfloat16()
        self.terms = terms
        self.losses = nn.ModuleList(term.blueprint.build(vgg) for term in terms.values())
        self.precision = precision
        channels_last(self).to(device)

    def forward(
        self, estimate: Separation, truth: Separation, mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The total, and the weighted terms in the order of `terms`."""
        images = {
            "transmission": (estimate.transmission, truth.transmission),
            "reflection": (estimate.reflection, truth.reflection),
            "layers": (estimate.transmission, estimate.reflection),
        }
        values = []
        for (name, term), loss in zip(self.terms.items(), self.losses, strict=True):
            first, second = images[term.compare]
            if first is None or second is None:
                raise UserError(
                    f"loss.{name} needs a reflection, and this model gives none. Set"
                    f" loss.{name}.weight=0."
                )
            if term.gamma_coded:
                first, second = _coded(first), _coded(second)
            with autocast(mask.device, self.precision):
                values.append(term.weight * loss(first, second, mask).float())
        weighted = torch.stack(values)
        return weighted.sum(), weighted.detach()


def _coded(linear: Tensor) -> Tensor:
    """Gamma coding that keeps the sign, so that a negative estimate is still pulled back."""
    return linear.sign() * gamma_encode(linear.abs())
