"""What the network's outputs mean, and the filter that they make."""

import torch
from torch import Tensor

from polrr.models.pane.evidence import INPUTS, Evidence
from polrr.models.pane.filter_maps import Filter, FilterMaps
from polrr.polarization.frames import Frames

# What the network says of each colour, and the values that it starts from.
OF_COLOUR = {
    "reflection": (0.2, 0.8, 0.0),  # R = a I + b Q + c U...
    "veil": (0.0,),  # ... + d
    "detail": (0.0, 0.0, 0.0),  # how a, b and c differ for the finest detail
    "clipping": (0.0, 0.0, 0.0),
    # Shares of the detail that are kept: interpolated, and at its own site with and without R.
    "mono": (0.7, 0.0, 0.1),
    "colour": (0.3, 0.0, 0.6),
}
# And of the view: the logit that there is glass, and the logs of its error's shape and size.
OF_VIEW = (1.0, 0.0, -2.5)
TYPICAL = (*sum(OF_COLOUR.values(), ()), *OF_VIEW)
COLOUR_CHANNELS = len(TYPICAL) - len(OF_VIEW)
# Last comes the logit that the glass is seen head-on, which only a second pass predicts.
SIZES = [*map(len, OF_COLOUR.values()), *[1] * (len(OF_VIEW) + 1)]
NEVER = -10.0
# A mirror negates U, and so the two coefficients of U.
PARITY = tuple(-1 if index in (2, 6) else 1 for index in range(sum(SIZES)))

# The guard lets all of R go once it is this many times the guard's threshold.
CERTAIN = 16 / 9
# Of detail that is finer than the angle planes, this much is kept at least.
ALIASED_SHARE = 0.75
# Aliasing begins at this dQ/dI and this `log_energy` over the noise, and is sure this much later.
ALIASED_SPREAD, ALIASED_ENERGY, RAMP = 1.1, 0.3, 0.25


def to_filter(maps: Tensor, evidence: Evidence, frames: Frames, guard: float | None) -> Filter:
    """From the outputs, which speak of a canonical I, Q and U, to weights of the angles.

    In training `guard` is None, which leaves out the two rules that the loss does not ask for.
    """
    reflection, veil, change, clipping, mono, colour, *of_view = maps.split(SIZES, dim=2)
    logit, shape, size, head_on = (each[:, 0] for each in of_view)
    presence, level = logit.sigmoid(), evidence.level
    shares = shape.flatten(1).softmax(1).view_as(shape) * shape[0].numel()
    error = size.mean((2, 3), keepdim=True).exp() * level.mean(1) * (shares + 1e-6).sqrt()
    glass = presence[:, None]
    if frames.mask is not None:
        glass = torch.ones_like(glass)
    elif guard:
        ratio = _removed_over_error(glass * reflection, glass * veil, error, evidence) / guard
        glass = glass * ((ratio - 1) / (CERTAIN - 1)).clamp(0, 1)

    def of_angles(coefficients: Tensor, basis: Tensor = evidence.basis) -> Tensor:
        # Times 4, as the angles are averaged and not summed.
        return (basis.mT @ coefficients.flatten(3)).unflatten(3, maps.shape[3:]) * (4 * level)

    smooth, change = 1 - of_angles(glass * reflection), of_angles(glass * change)
    offset, ones = -glass * veil * level, torch.ones_like(smooth)
    if frames.layout:
        kept, plain, separated = (colour if frames.bayer else mono).split(1, dim=2)
        if guard is not None and not frames.bayer:
            # Simulated scenes have few stripes that fine, so the network would smooth them away.
            plain = plain + (ALIASED_SHARE - plain - separated).clamp_min(0) * _aliased(evidence)
        ours = smooth, (kept - 1) * smooth + change, plain + separated * smooth, offset, clipping
        whole = ones, ones * (kept - 1), ones * (plain + separated)
    else:
        shift = -of_angles(glass * reflection, evidence.alignment) / (4 * level)
        ours = smooth, change, shift, offset, glass * clipping
        whole = ones, 0 * ones, 0 * shift
    mixture = FilterMaps(*whole, torch.zeros_like(offset), torch.zeros_like(clipping))
    named = {"glass": presence, "expected_error": error, "head_on": head_on.sigmoid()}
    return Filter(FilterMaps(*ours), mixture, named)


def _removed_over_error(
    reflection: Tensor, veil: Tensor, error: Tensor, evidence: Evidence
) -> Tensor:
    """For each view. A reflection no larger than its error may not be there at all."""
    seen = evidence.of_colours[:, :, :3]
    iqu = torch.cat([seen[:, :, :1] + 1, seen[:, :, 1:] / 3], dim=2)  # As `appearance` coded them.
    level = evidence.level.mean(1, keepdim=True)
    removed = ((reflection * iqu).sum(2, keepdim=True) + veil) * (evidence.level / level)
    power = removed.clamp_min(0).square().mean((1, 2, 3, 4), keepdim=True)
    doubt = (error[:, None] / level).square().mean((1, 2, 3, 4), keepdim=True)
    return (power / doubt).sqrt()


def _aliased(evidence: Evidence) -> Tensor:
    """From 0 to 1: how surely each cell holds a pattern that is too fine for the angle planes.

    Such a pattern seems to change Q and U by more than I, which the light of no one layer does.
    So do noise, which is weak, and saturation. The units are those of `edge_features`.
    """
    energy, _, _, spread_q, spread_u, noise = evidence.of_colours[:, :, INPUTS:].split(1, dim=2)
    impossible = (spread_q.square() + spread_u.square()).sqrt() / 2 - ALIASED_SPREAD
    strong = energy - noise - ALIASED_ENERGY
    unclipped = RAMP - 2 * evidence.saturated
    first, second, third = ((x / RAMP).clamp(0, 1) for x in (impossible, strong, unclipped))
    return first * second * third
