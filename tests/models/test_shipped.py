import numpy as np
import pytest
import torch
from torch.nn import functional as F

import polrr
from polrr.checkpoints.format import SHIPPED_WEIGHTS
from polrr.evaluation.metrics import psnr
from polrr.polarization.frames import Frames
from polrr.polarization.mosaic import SONY_LAYOUT, join_mosaic, split_mosaic
from polrr.polarization.stokes import analysers, mean_of_angles
from polrr.polarization.symmetry import SYMMETRIES
from polrr.simulation.glass import GlassSettings
from polrr.simulation.sensor import SensorSettings
from polrr.simulation.simulator import simulate
from tests.helpers import REFERENCE, load_image, needs_reference, pairs, random_planes, scene_bank


@pytest.fixture(scope="module")
def model():
    return polrr.load()


def mean_psnr(estimates, truths):
    return sum(map(psnr, estimates, truths, strict=True)) / len(truths)


def views_of(count, form="mono", side=128, sensor=None, **glass):
    settings = GlassSettings(**{"near_normal": 0, **glass}), SensorSettings(**sensor or {})
    return simulate(scene_bank(24, 128), range(count), (side, side), *settings, form)


def test_the_weights_are_small_and_name_no_folder():
    assert SHIPPED_WEIGHTS.stat().st_size <= 10_000_000
    assert torch.load(SHIPPED_WEIGHTS)["origin"]["data_root"] is None


def test_layers_are_non_negative_and_sum_to_the_mixture(model):
    planes = torch.cat([pairs(2)[0], torch.zeros(1, 4, 96, 96), torch.ones(1, 4, 96, 96)])
    transmission, reflection = model(planes)
    assert transmission.min() >= 0 and reflection.min() >= 0
    torch.testing.assert_close(transmission + reflection, mean_of_angles(planes))


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (257, 131)])
def test_any_size(model, size):
    transmission = model(random_planes(1, 4, *size)).transmission
    assert transmission.shape == (1, 1, *size) and transmission.isfinite().all()


@pytest.mark.parametrize("level", [0, 1])
def test_a_black_or_saturated_colour_mosaic(model, level):
    result = model(Frames(torch.full((1, 1, 4, 9, 14), float(level)), SONY_LAYOUT, "RGGB"))
    assert (result.transmission + result.reflection - level).abs().max() < 1e-4
    assert result.named["expected_error"].isfinite().all()


def test_halving_the_exposure_halves_the_output(model):
    planes = 0.9 * pairs(2)[0]
    assert psnr(2 * model(planes / 2).transmission, model(planes).transmission) > 70


@pytest.mark.parametrize("form", ["mono_stack", pytest.param("colour", marks=pytest.mark.slow)])
def test_a_flipped_or_turned_capture_gives_the_flipped_or_turned_result(model, form):
    frames = views_of(1, form).shoot_mixture().crop(0, 0, 72, 96)
    upright = model(frames).transmission
    for symmetry in SYMMETRIES:
        assert psnr(model(frames.turned(symmetry)).transmission, symmetry.of_image(upright)) > 55


@pytest.mark.slow
def test_views_without_glass_are_left_as_they_are(model):
    frames = views_of(8, "stack", absent=1).shoot_mixture()
    scores = sorted(map(psnr, model(frames).transmission, frames.intensity(), strict=True))
    assert scores[0] > 28 and scores[4] > 45


def test_the_full_size_result_has_detail_that_the_planes_lack(model):
    views = views_of(4, absent=1)
    truth, estimate = views.truth()["transmission"], model(views.shoot_mixture()).transmission
    enlarged = F.interpolate(F.avg_pool2d(truth, 2), scale_factor=2, mode="bicubic")
    assert mean_psnr(estimate.diff(), truth.diff()) > mean_psnr(enlarged.diff(), truth.diff()) + 1


@pytest.mark.parametrize("axis", [0, 1])
def test_stripes_of_three_pixels_survive_behind_a_polarized_veil(model, axis):
    wave = torch.cos(2 * torch.pi * torch.arange(384) / 3).expand(384, 384).transpose(0, axis)
    veil = (analysers() @ torch.tensor([0.5, 0.35, 0.25])).view(4, 1, 1).expand(4, 192, 192)
    mosaic = 0.3 + 0.1 * wave + join_mosaic(veil)
    estimate = model(Frames(split_mosaic(mosaic)[None, None], SONY_LAYOUT)).transmission
    assert 2 * (estimate * wave).mean() / 0.1 > 0.4


@pytest.mark.slow
def test_clipped_views_come_out_far_better_than_their_darkest_angle(model):
    views = views_of(12, "mono_stack", sensor={"clipped": 1})
    frames, truth = views.shoot_mixture(), views.truth()["transmission"]
    darkest = mean_psnr(frames.samples.amin(2), truth)
    assert mean_psnr(model(frames).transmission, truth) > darkest + 6


@pytest.mark.slow
def test_the_expected_error_follows_the_true_one(model):
    views = views_of(32, "mono_stack", sensor={"clipped": 0.3}, near_normal=0.3)
    result = model(views.shoot_mixture())
    errors = result.named["expected_error"], result.transmission - views.truth()["transmission"]
    expected, made = (x.square().mean((1, 2, 3)).sqrt().log2() for x in errors)
    assert np.corrcoef(expected, made)[0, 1] > 0.7
    assert (expected - made).median().abs() < 0.4
    # About 77% of such views are within a factor of 2, and 32 of them leave 7% of noise.
    assert ((expected - made).abs() < 1).float().mean() > 2 / 3


@pytest.mark.slow
def test_a_large_frame_scores_as_well_as_the_same_view_at_training_size(model):
    views = views_of(8, "mono_stack", side=512)
    planes, truth = views.shoot_mixture().samples[:, 0], views.truth()["transmission"]
    small, large = model(F.avg_pool2d(planes, 4)), model(planes)
    truth = F.avg_pool2d(truth, 4)
    shrunk = mean_psnr(F.avg_pool2d(large.transmission, 4), truth)
    assert shrunk > mean_psnr(small.transmission, truth) - 0.5


@pytest.mark.slow
@needs_reference
def test_real_scene_mixtures():
    scores = []
    for file in sorted((REFERENCE / "mixtures/test/Mixed").iterdir()):
        truth = polrr.read(file) - polrr.read(file.parents[1] / "Reflection" / file.name)
        estimate = polrr.separate(file, resolution="planes").transmission
        scores.append(psnr(torch.from_numpy(estimate), truth.clamp_min(0).mean((0, 1))))
    assert np.mean(scores) > 35


@needs_reference
def test_real_glass_in_colour():
    folder = REFERENCE / "captures"
    truth = load_image(folder / "street_truth.png")[..., ::-1] / 255
    seen = np.atleast_3d(load_image(folder / "street_mask.png"))[..., 0] > 0
    error = (polrr.separate(folder / "street").transmission - truth)[seen]
    assert -10 * np.log10(np.square(error).mean()) > 17
