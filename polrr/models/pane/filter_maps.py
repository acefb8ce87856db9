"""A view's filter, as maps on a coarse grid."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor


@dataclass(frozen=True, eq=False)
class FilterMaps:
    """Maps `(B, C, N, grid, grid)` that make a layer from the four angles of each colour."""

    angles: Tensor  # weights of the angles
    detail: Tensor  # and further ones of their detail, which is what a blur would take away
    # Of a mosaic, weights of that detail where it is not interpolated, or is lent to other colours.
    # Of a stack, weights of the mean's gradient, which undo a shift between the angles.
    fine: Tensor
    offset: Tensor  # added as it is
    clipping: Tensor  # weights of `Restored.losses`
    # What was made of these maps for each form of frame that they were applied to.
    prepared: dict[Any, Any] = field(default_factory=dict, repr=False)

    @property
    def maps(self) -> tuple[Tensor, ...]:
        return self.angles, self.detail, self.fine, self.offset, self.clipping


class Filter(NamedTuple):
    transmission: FilterMaps
    mixture: FilterMaps  # the same demosaicing, with nothing removed
    # `(B, 1, grid, grid)`: the probabilities of `glass`, and of glass seen `head_on`, and the
    # `expected_error`, whose RMS is that of T's error.
    named: dict[str, Tensor]


def map_filters(function: Callable[..., Tensor], *filters: Filter) -> Filter:
    """The filter each of whose maps is `function` of that map of all `filters`."""
    transmissions, mixtures, named = zip(*filters, strict=True)
    transmission, mixture = (
        FilterMaps(*map(function, *(each.maps for each in layers), strict=True))  # type: ignore[arg-type]
        for layers in (transmissions, mixtures)
    )
    outputs = {name: function(*(each[name] for each in named)) for name in named[0]}
    return Filter(transmission, mixture, outputs)
