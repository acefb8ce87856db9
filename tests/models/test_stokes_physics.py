import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from polrr.losses import CalibrationLoss, DetailLoss, LogMSELoss, MaskLoss, TintLoss
from polrr.models.pane.features import aligned_bands
from polrr.models.pane.saturation import restore_saturated
from polrr.polarization.mosaic import binomial_blur, split_mosaic
from polrr.polarization.resizing import resize
from polrr.polarization.stokes import analysers, stokes
from tests.helpers import pairs, random_planes

SIDES = st.integers(2, 700)


@given(SIDES, SIDES, SIDES, SIDES)
def test_resizing_equals_torchs_antialiased_bilinear(height, width, new_height, new_width):
    images = random_planes(1, 2, height, width // 20 + 2).double()
    size = new_height, new_width // 20 + 2
    expected = F.interpolate(images, size, mode="bilinear", antialias=True)
    torch.testing.assert_close(resize(images, size), expected)


def test_a_mosaics_false_polarization_is_removed():
    unpolarized = split_mosaic(binomial_blur(binomial_blur(pairs(1, 128)[0].mean(1, True))))[:, 0]
    iqu = stokes(unpolarized / unpolarized.mean())
    assert sum(aligned_bands(iqu)[:2])[:, 1:].norm() < 0.4 * iqu[:, 1:].norm()


@given(st.floats(0.2, 3), st.floats(0, 1), st.floats(0, 6.3))
def test_one_saturated_angle_is_restored_and_more_are_never_overestimated(level, degree, angle):
    angle = torch.tensor(angle)
    light = analysers() @ torch.tensor([1, degree * angle.cos(), degree * angle.sin()]) * level
    restored = restore_saturated(light.clamp_max(1).view(4, 1, 1))
    planes, (several, _, every) = restored.planes.flatten(), restored.losses.flatten()
    count = int((light > 0.98).sum())
    assert (several, every) == (count > 1, count == 4)
    if count <= 1:
        torch.testing.assert_close(planes, light)
    elif (light > 1).sum() == count == 2:
        assert (planes <= light + 1e-6).all()


def test_tint_sees_a_cast_and_not_the_brightness():
    grey = torch.full((1, 3, 8, 8), 0.48)
    cast = grey + torch.tensor([0.05, 0, -0.05]).view(3, 1, 1)
    assert TintLoss()(grey / 2, grey) < 1e-3
    assert float(TintLoss()(cast, grey)) == pytest.approx((2 / 3) ** 0.5 / 10, rel=0.01)


def test_detail_sees_noise_and_not_the_level():
    truth, noise = torch.full((1, 1, 32, 32), 0.5), 0.01 * torch.randn(1, 1, 32, 32)
    assert (
        abs(DetailLoss(0)(truth + noise + 0.1, truth) - LogMSELoss(0)(truth + 2 * noise, truth))
        < 0.1
    )


def test_the_mask_and_the_error_are_best_told_truly():
    mask = (torch.arange(32) < 16).float().expand(1, 1, 32, 32)
    told = resize(mask, (4, 4))
    assert MaskLoss()(told, mask) < min(MaskLoss()(x, mask) for x in (told / 2 + 0.25, told.mT))
    truth, error = torch.zeros_like(mask), 0.02 + 0.05 * mask
    expected = resize(error**2, (4, 4)).sqrt()
    assert CalibrationLoss()(expected, error, truth) < 1e-5
    assert CalibrationLoss()(2 * expected, error, truth) == pytest.approx(0.693, abs=0.01)
    assert CalibrationLoss()(expected.mT, error, truth) > 0.05
