"""Losses that teach a model where the glass is, how wrong it is, and to keep colours true."""

from torch import Tensor, nn
from torch.nn import functional as F

from polrr.losses.pixel import IMAGE_AXES
from polrr.polarization.resizing import resize
from polrr.utils.hardware import full_precision

# Colours are compared on means over blocks of this side, since noise is no cast...
TINT_BLOCK = 4
# ...and with this much white added, since black has no hue.
TINT_PEDESTAL = 0.02
# Errors below this RMS are all as good as none.
NEGLIGIBLE_ERROR = 1e-3


class MaskLoss(nn.Module):
    """The cross-entropy of a map of probabilities, of any size, against a true mask."""

    all_colours = True

    def forward(self, estimate: Tensor, truth: Tensor, mask: Tensor | float = 1) -> Tensor:
        with full_precision(estimate):
            truth = resize(truth, estimate.shape[-2:]).clamp(0, 1)
            likelihood = truth * (estimate + 1e-6).log() + (1 - truth) * (1 + 1e-6 - estimate).log()
        return -likelihood.mean()


class TintLoss(nn.Module):
    """The mean angle, in radians, between the estimated and the true colour. 0 for grey images."""

    all_colours = True

    def forward(self, estimate: Tensor, truth: Tensor, mask: Tensor | float = 1) -> Tensor:
        ours, theirs = (
            F.avg_pool2d(image * mask, TINT_BLOCK).clamp_min(0) + TINT_PEDESTAL
            for image in (estimate, truth)
        )
        ours, theirs = (x * x.square().sum(1, keepdim=True).rsqrt() for x in (ours, theirs))
        return ((ours - theirs).square().sum(1) + 1e-7).sqrt().mean()


class CalibrationLoss(nn.Module):
    """How far a map of the expected RMS error, of any size, is from the error that was made.

    The distance of the logs judges the whole image, so that the estimate is a median. The
    Kullback-Leibler divergence judges how the error is shared out.
    """

    all_colours = True

    def forward(
        self, expected: Tensor, estimate: Tensor, truth: Tensor, mask: Tensor | float = 1
    ) -> Tensor:
        with full_precision(expected):
            squared = ((estimate.detach() - truth) * mask).square().mean(1, keepdim=True)
            made = resize(squared, expected.shape[-2:]) + NEGLIGIBLE_ERROR**2
        foreseen = expected.square() + NEGLIGIBLE_ERROR**2
        made_mean, foreseen_mean = (each.mean(IMAGE_AXES, True) for each in (made, foreseen))
        ours, theirs = foreseen / foreseen_mean, made / made_mean
        divergence = (theirs * (theirs / ours).log()).mean()
        return (made_mean / foreseen_mean).log().abs().mean() / 2 + divergence / 2
