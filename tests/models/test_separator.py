import pytest
import torch
from torch import nn

from polrr import Frames, Separation
from polrr.models import MinAngle
from polrr.models.separator import Separator
from polrr.polarization.mosaic import SONY_LAYOUT
from polrr.utils.building import Spec
from tests.helpers import SensorNet, random_planes

FORMS = {
    "mono mosaic": Frames(random_planes(2, 1, 4, 6, 8), SONY_LAYOUT),
    "colour mosaic": Frames(random_planes(2, 1, 4, 6, 8), SONY_LAYOUT, "GRBG"),
    "colour stack": Frames(random_planes(2, 3, 4, 6, 8)),
}


class DarkestOfAllColours(nn.Module):
    all_colours = True

    def forward(self, planes):
        return Separation(planes.amin(2), score=torch.ones(len(planes)))


@pytest.mark.parametrize("form", FORMS)
def test_one_colour_at_a_time_equals_all_at_once(form):
    frames = FORMS[form]
    one, together = (Separator(each)(frames) for each in (MinAngle(), DarkestOfAllColours()))
    assert torch.equal(one.transmission, frames.planes().amin(2))
    assert torch.equal(together.transmission, one.transmission)
    assert together.reflection is None and together.named["score"].shape == (2,)


@pytest.mark.parametrize("form", FORMS)
def test_a_sensor_model_answers_at_its_own_resolution_or_that_of_the_planes(form):
    frames, model = FORMS[form], Separator(SensorNet(), precision="fp32")
    own, coarse = model(frames), model(frames, at_planes=True)
    assert own.transmission.shape == (2, frames.colours, *frames.sensor_size)
    torch.testing.assert_close(coarse.transmission, 0.5 * frames.intensity())
    assert coarse.named["glass"].shape == (2, 1, 3, 3)


@pytest.mark.parametrize("network", [MinAngle, DarkestOfAllColours, SensorNet])
def test_bare_planes_give_grey_layers_from_every_kind_of_model(network):
    transmission, _ = Separator(network())(random_planes(3, 4, 6, 8))
    assert transmission.shape == (3, 1, 6, 8)


def test_a_stored_name_does_not_depend_on_the_classs_file():
    spec = Spec.parse("model", {"_target_": f"{MinAngle.__module__}.MinAngle"})
    assert spec.settings() == {"_target_": "polrr.models.MinAngle"}


class Strided(nn.Module):
    """Gives back its true T, and fails on sides that do not divide by 4."""

    size_multiple = 4
    takes_targets = True

    def forward(self, given, targets=None):
        planes = given.planes() if isinstance(given, Frames) else given
        assert planes.shape[-2:] == (8, 8)
        mixed = planes.mean(2) if planes.ndim == 5 else planes.mean(1, keepdim=True)
        self.targets = targets
        return Separation(mixed, **((targets and {"truth": targets["transmission"]}) or {}))


@pytest.mark.parametrize("declared", [None, "all_colours", "sensor_resolution"])
@pytest.mark.parametrize("form", FORMS)
def test_a_model_is_padded_for_and_gets_the_targets_in_training_alone(form, declared):
    frames, network = FORMS[form].crop(0, 0, 5, 7), Strided()
    if declared:
        setattr(network, declared, True)
    model, truth = Separator(network), random_planes(2, frames.colours, 5, 7, seed=1)
    result = model(frames, targets={"transmission": truth})
    # A colour mosaic's last row and column are developed from what lies beyond them.
    torch.testing.assert_close(result.transmission[..., :4, :6], frames.intensity()[..., :4, :6])
    assert result.transmission.shape == truth.shape and torch.equal(result.named["truth"], truth)
    model.eval()(frames, targets={"transmission": truth})
    assert network.targets is None


def test_targets_at_the_sensors_resolution_reach_a_model_at_its_own():
    stripes = torch.tensor([0.0, 1.0]).tile(2, 1, 12, 8)
    result = Separator(Strided())(FORMS["mono mosaic"], targets={"transmission": stripes})
    assert torch.equal(result.named["truth"], torch.full((2, 1, 6, 8), 0.5))
