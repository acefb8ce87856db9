"""The terms of a config's `loss`: which class, on which images, with what weight."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from polrr.utils.building import Spec
from polrr.utils.errors import require

TARGET = "true_"
# What `compare:` is short for.
COMPARISONS = {
    "transmission": ["transmission", "true_transmission"],
    "reflection": ["reflection", "true_reflection"],
    "layers": ["transmission", "reflection"],
}


@dataclass
class Term:
    spec: Spec
    weight: float
    # For each argument of the loss, the names whose sum it is: a model's output, `true_NAME` for
    # a target of the batch, or `mixed` or `mixed_planes` for the input.
    inputs: list[list[str]]
    gamma_coded: bool = False
    # Skipped, rather than refused, on a batch that lacks one of its targets.
    optional: bool = False
    # The share of the run that passes before it takes part.
    start: float = 0.0

    @property
    def names(self) -> list[str]:
        return [name for summands in self.inputs for name in summands]

    @property
    def targets(self) -> set[str]:
        return {name.removeprefix(TARGET) for name in self.names if name.startswith(TARGET)}


def parse_terms(settings: Mapping[str, Any], supervise_reflection: bool = True) -> dict[str, Term]:
    """The terms that take part. One of weight 0 costs nothing."""
    terms = {name: _parse(f"loss.{name}", term) for name, term in settings.items()}
    active = {
        name: term
        for name, term in terms.items()
        if term.weight
        and (supervise_reflection or not term.targets & {"reflection", "reflection_planes"})
    }
    require(bool(active), "loss", "{}", "at least one term with a weight above 0")
    return active


def _parse(key: str, settings: Any) -> Term:
    expected = "a term with _target_, weight, and compare or inputs"
    require(isinstance(settings, Mapping) and "_target_" in settings, key, settings, expected)
    arguments = dict(settings)
    weight = arguments.pop("weight", None)
    require(isinstance(weight, int | float) and weight >= 0, f"{key}.weight", weight, "0 or more")
    flags = {name: arguments.pop(name, False) for name in ("gamma_coded", "optional")}
    for name, flag in flags.items():
        require(isinstance(flag, bool), f"{key}.{name}", flag, "true or false")
    start = arguments.pop("start", 0.0)
    is_share = isinstance(start, int | float) and 0 <= start < 1
    require(is_share, f"{key}.start", start, "a share of the run, from 0 to below 1")

    compare, inputs = arguments.pop("compare", None), arguments.pop("inputs", None)
    if inputs is None:
        expected = f"{' or '.join(COMPARISONS)}, or a list of inputs in its place"
        require(str(compare) in COMPARISONS, f"{key}.compare", compare, expected)
        inputs = COMPARISONS[compare]
    else:
        require(compare is None, f"{key}.compare", compare, "null beside inputs")
    is_names = isinstance(inputs, list) and all(isinstance(each, str) for each in inputs)
    expected = "names, such as [transmission + reflection, mixed]"
    require(is_names and bool(inputs), f"{key}.inputs", inputs, expected)
    sums = [[name.strip() for name in each.split("+")] for each in inputs]
    return Term(Spec.parse(key, arguments), weight, sums, **flags, start=start)
