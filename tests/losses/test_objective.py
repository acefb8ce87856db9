import pytest
import torch
from torch import nn

from polrr import Frames, Separation, UserError
from polrr.data.batch import Batch
from polrr.losses import FeatureLoss, TintLoss
from polrr.losses.objective import Objective
from polrr.losses.terms import parse_terms
from polrr.polarization.mosaic import SONY_LAYOUT
from tests.helpers import Critic, random_planes

ONE = torch.ones(1, 3, 4, 4)
FRAMES = Frames(0.5 * torch.ones(1, 1, 4, 4, 4), SONY_LAYOUT, "RGGB")


def term(weight=1, target="polrr.losses.PixelLoss", **keys):
    return {"_target_": target, "weight": weight, **keys}


def objective(**settings):
    return Objective(parse_terms(settings), None, torch.device("cpu"), "fp32")


def batch(mask=ONE, **targets):
    return Batch(FRAMES, targets, mask, ["a"])


def test_terms_are_weighed_and_idle_ones_left_out():
    settings = {
        "t": term(2, compare="transmission"),
        "r": term(3, compare="reflection"),
        "off": term(0, compare="layers"),
    }
    assert list(parse_terms(settings, supervise_reflection=False)) == ["t"]
    truth = batch(transmission=ONE / 2, reflection=0 * ONE)
    total, terms = objective(**settings)(Separation(ONE, ONE), truth)
    assert (float(total), terms.tolist()) == (4, [1, 3])
    with pytest.raises(UserError, match=r"loss.r.weight=0"):
        objective(**settings)(Separation(ONE), truth)


def test_a_term_sees_m_sums_and_named_outputs():
    both = objective(
        a=term(inputs=["transmission + reflection", "mixed"]),
        b=term(inputs=["angles", "mixed_planes"]),
    )
    estimate = Separation(ONE, ONE / 4, angles=torch.zeros(1, 12, 4, 4))
    assert both(estimate, batch())[1].tolist() == [0.75, 0.5]


def test_a_term_without_its_target_is_refused_unless_it_is_optional():
    glass, estimate = term(inputs=["transmission", "true_glass"]), Separation(ONE)
    with pytest.raises(UserError, match=r"true_glass, and a has none.*optional=true"):
        objective(g=glass)(estimate, batch())
    optional = objective(g=glass | {"optional": True})
    assert [float(optional(estimate, x)[0]) for x in (batch(), batch(glass=ONE / 4))] == [0, 0.75]


def test_the_finer_of_layers_targets_and_mask_is_averaged_down():
    stripes = torch.tensor([0.0, 1.0]).tile(1, 3, 8, 4)
    loss, fine = objective(t=term(compare="transmission")), torch.ones_like(stripes)
    assert loss(Separation(stripes), batch(fine, transmission=fine / 2))[0] == 0.5
    assert loss(Separation(stripes), batch(transmission=ONE / 2))[0] == 0
    assert loss(Separation(ONE / 2), batch(fine, transmission=stripes))[0] == 0


class Shapes(nn.Module):
    def forward(self, *images):
        self.seen = [tuple(each.shape) for each in images]
        return images[0].sum()


class ColourShapes(Shapes):
    all_colours = True


@pytest.mark.parametrize(("name", "start"), [("Shapes", (3, 1)), ("ColourShapes", (1, 3))])
def test_an_outside_loss_sees_one_colour_at_a_time_unless_it_says_otherwise(name, start):
    loss = objective(t=term(target=f"{__name__}.{name}", compare="layers"))
    loss(Separation(ONE, ONE), batch())
    assert loss.losses[0].seen == [(*start, 4, 4)] * 3


class SameTint(TintLoss):
    pass


def test_a_subclass_computes_what_its_parent_does():
    estimate, truth = random_planes(2, 1, 3, 4, 4)
    parent, child = (
        objective(t=term(target=name, compare="transmission"))(
            Separation(estimate), batch(transmission=truth)
        )[0]
        for name in ("polrr.losses.TintLoss", f"{__name__}.SameTint")
    )
    assert parent == child > 0.01


def test_a_vgg_loss_on_colour_is_the_mean_over_the_channels(vgg):
    loss = FeatureLoss(vgg, "conv1_2 conv2_2")
    assert loss.layers == {"conv1_2": 0.35, "conv2_2": 0.18}
    first, second = random_planes(2, 1, 3, 8, 8)
    each = [loss(first[:, [c]], second[:, [c]]) for c in range(3)]
    torch.testing.assert_close(loss(first, second), sum(each) / 3)


def test_a_discriminator_learns_from_its_own_loss_and_the_model_from_the_other():
    loss = objective(d=term(0.1, "tests.helpers.Critic", compare="transmission"))
    critic, truth = loss.losses[0], random_planes(1, 3, 4, 4)
    assert isinstance(critic, Critic) and list(loss.trained_terms()) == ["d"]
    estimate = random_planes(1, 3, 4, 4, seed=1).requires_grad_()
    loss(Separation(estimate), batch(transmission=truth))[0].backward()
    images = [x.view(3, 1, 4, 4) for x in (estimate, truth, ONE)]
    [for_model] = torch.autograd.grad(0.1 * critic(*images), estimate)
    [for_critic] = torch.autograd.grad(critic.own_loss(*images), critic.layer.weight)
    torch.testing.assert_close((estimate.grad, critic.layer.weight.grad), (for_model, for_critic))


def test_a_wrong_number_of_inputs_is_refused():
    with pytest.raises(UserError, match="cannot be called with 3 inputs"):
        objective(t=term(inputs=["transmission", "reflection", "mixed"]))
