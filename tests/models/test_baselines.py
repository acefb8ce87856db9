import math

import pytest
import torch
from torch.nn import functional as F

from polrr.evaluation.metrics import psnr
from polrr.models import ERRNet, Farid, Identity, Kong, Malus, MinAngle, Schechner, Yang, Zhang
from polrr.models.baselines.hypercolumn import LAYERS, HypercolumnEntry
from polrr.polarization.fresnel import pane_matrices
from polrr.polarization.mosaic import binomial_blur
from polrr.polarization.stokes import analysers, mean_of_angles
from polrr.polarization.tone import gamma_decode
from tests.helpers import random_planes

SIDE = 160


def through_glass(incidence, s_angle=0.4, lighting=3.0, striped=False):
    """Independent, unpolarized sources on both sides of a pane: M's planes, and the true T."""
    behind, front = 0.05 + binomial_blur(random_planes(2, 1, SIDE, SIDE) ** 6)[:, 0]
    if striped:  # One varies down and one across, so that they are independent in the sample too.
        behind, front = behind[:, :1].expand(-1, SIDE), front[:1].expand(SIDE, -1)
    angles = torch.as_tensor(incidence).deg2rad().expand(SIDE, SIDE)
    reflects, transmits = pane_matrices(angles.cos(), torch.full_like(angles, s_angle), 1.5)
    reflection, transmission = (
        (matrix[..., 0] @ analysers().T).permute(2, 0, 1)[None] * source
        for matrix, source in ((reflects, lighting * front), (transmits, behind))
    )
    return reflection + transmission, mean_of_angles(transmission)


def test_identity():
    planes = random_planes(1, 4, 5, 5)
    assert torch.equal(Identity()(planes).transmission, mean_of_angles(planes))


@pytest.mark.parametrize(("method", "degrees"), [(MinAngle, 45), (Malus, 20)])
def test_closed_forms_remove_a_fully_polarized_reflection(method, degrees):
    transmission, reflection = random_planes(2, 1, 1, 8, 8) / 2
    angle = math.radians(2 * degrees)
    polarized = (analysers() @ torch.tensor([2, 2 * math.cos(angle), 2 * math.sin(angle)])).view(
        4, 1, 1
    )
    torch.testing.assert_close(
        tuple(method()(transmission + reflection * polarized)), (transmission, reflection)
    )


@pytest.mark.parametrize("method", [Farid, Schechner])
@pytest.mark.parametrize(("incidence", "lighting"), [(35.0, 6.0), (45.0, 3.0), (50.0, 0.6)])
def test_global_methods_recover_independent_sources(method, incidence, lighting):
    planes, truth = through_glass(incidence, lighting=lighting, striped=True)
    assert psnr(method()(planes).transmission, truth) > psnr(mean_of_angles(planes), truth) + 20


def test_kong_follows_an_angle_that_varies_across_the_view():
    planes, truth = through_glass(torch.linspace(25, 50, SIDE), lighting=6.0)
    assert (
        psnr(Kong()(planes).transmission, truth) > psnr(Schechner()(planes).transmission, truth) + 6
    )


def test_yang_with_no_threshold_returns_its_input():
    planes = 0.05 + random_planes(1, 4, 40, 56)
    assert psnr(Yang(threshold=0)(planes).transmission, mean_of_angles(planes)) > 90


def test_yang_removes_a_blurred_reflection_from_a_piecewise_flat_scene():
    coded = torch.full((1, 1, 64, 64), 0.3)
    coded[..., 20:44, 16:40] = 0.7
    ripple = 0.03 * torch.cos((torch.arange(64) + 0.5) * math.pi / 4)
    mixed = gamma_decode(coded + ripple).expand(1, 4, -1, -1)
    truth = gamma_decode(coded)
    assert psnr(Yang()(mixed).transmission, truth) > psnr(mixed[:, :1], truth) + 6


@pytest.mark.parametrize("method", [MinAngle, Malus, Farid, Schechner, Kong, Yang])
@pytest.mark.parametrize("level", [0.0, 1.0])
def test_flat_images_give_finite_results(method, level):
    assert method()(torch.full((2, 4, 9, 14), level)).transmission.isfinite().all()


def test_mixing_before_upsampling_equals_the_concatenated_hypercolumn(vgg):
    entry, image = HypercolumnEntry(vgg, 3), random_planes(1, 1, 35, 40)
    features = [F.interpolate(x, (35, 40), mode="bilinear") for x in vgg(image, LAYERS).values()]
    torch.testing.assert_close(entry(image), entry.mix(torch.cat([image, *features], dim=1)))


@pytest.mark.parametrize("network", [Zhang, ERRNet])
def test_single_image_networks_take_any_size_and_see_no_polarization(vgg, network):
    model, planes = network(vgg, width=8), random_planes(1, 4, 21, 34)
    assert model(planes).transmission.shape == (1, 1, 21, 34)
    torch.testing.assert_close(model(planes).transmission, model(planes.flip(1)).transmission)
