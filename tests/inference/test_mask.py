import numpy as np
import pytest
import torch
from PIL import Image

import polrr
from polrr import UserError
from polrr.inference.mask import read_mask
from polrr.models import Identity, Malus, PaneNet
from polrr.simulation.glass import GlassSettings
from tests.inference.clips import as_array, score, view_at

COLOUR = "imx250myr"


def left_half(shape):
    return np.broadcast_to(np.arange(shape[1]) < shape[1] // 2, shape[:2])


@pytest.mark.parametrize(("form", "camera"), [("mono", None), ("colour", COLOUR)])
def test_outside_the_mask_a_mosaic_is_only_developed(form, camera):
    views = view_at(0, form=form, side=64)
    result = polrr.separate(as_array(views), camera, mask=left_half((128, 128)))
    truth = views.truth()
    mixed = (truth["transmission"] + truth["reflection"])[0].permute(1, 2, 0).squeeze(2).numpy()
    assert result.reflection[:, 64:].max() == 0
    assert np.abs(result.transmission - mixed)[:, 64:].mean() < 0.04 * mixed.mean()
    assert result.reflection[:, :64].mean() > 0.2 * mixed.mean()
    assert result.glass[:, :60].min() > 0.99 and result.glass[:, 68:].max() < 0.01


@pytest.mark.parametrize("model", [None, Malus()])
def test_outside_the_mask_a_stack_stays_exactly_as_it_is(model):
    stack = view_at(0, form="mono_stack", side=64).shoot_mixture().samples[0, 0]
    result = polrr.separate(stack, model=model, mask=left_half((64, 64)))
    assert np.array_equal(result.transmission[:, 32:], stack.mean(0)[:, 32:])
    assert result.transmission[:, :32].mean() < 0.9 * stack[..., :32].mean()


def test_no_guard_holds_the_model_back_inside_a_mask():
    network = PaneNet(width=4, grid=8, guard=1e6)
    array = as_array(view_at(0, side=32))
    assert polrr.separate(array, model=network).removed < 0.002
    assert polrr.separate(array, model=network, mask=np.ones_like(array)).removed > 0.1


@pytest.mark.slow
def test_the_true_mask_helps_on_small_panes():
    glass = GlassSettings(near_normal=0, panes=1, strength=(0.4, 1.5))
    gains = []
    for seed in range(8):
        views = view_at(0, seed, glass=glass)
        array, mask = as_array(views), views.truth()["glass"][0, 0]
        gains.append(
            score(polrr.separate(array, mask=mask), views) - score(polrr.separate(array), views)
        )
    assert np.mean(gains) > 1


def test_a_stream_keeps_to_its_mask():
    stream = polrr.Stream(mask=left_half((64, 64)), interval=2)
    for time in range(4):
        reflection = stream(as_array(view_at(time, side=32))).reflection
        assert reflection[:, 32:].max() == 0 < reflection[:, :32].mean()


def test_a_mask_is_the_same_however_it_was_saved(tmp_path):
    mask = left_half((48, 64)).copy()
    image = Image.fromarray(mask)
    on_transparency = Image.new("RGBA", image.size, "white")
    on_transparency.putalpha(image)
    files = {
        "bits.png": image,
        "palette.gif": image.convert("P"),
        "lossy.jpg": image.convert("RGB"),
        "alpha.png": on_transparency,
        "deep.png": Image.fromarray(mask * np.uint16(65535) | 300),
        "labels.tif": Image.fromarray(mask.astype(np.uint8)),
    }
    for name, each in files.items():
        each.save(tmp_path / name)
    arrays = [mask, mask * 255, mask[..., None] * np.ones(3), torch.from_numpy(mask).bfloat16()]
    for source in [*arrays, *(tmp_path / name for name in files)]:
        assert np.array_equal(read_mask(source)[0, 0], mask)


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.ones((32, 32)), "64x64, and the mask is 32x32"),
        (np.zeros((64, 64)), "empty"),
        (np.full((64, 64), np.nan), "image of numbers"),
        (np.ones(64), "image of numbers"),
        (np.tile(np.arange(64), (64, 1)), "mostly grey"),
        ("missing.png", "missing.png cannot be read"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(mask, message):
    with pytest.raises(UserError, match=message):
        polrr.separate(as_array(view_at(0, side=32)), mask=mask)


@pytest.mark.parametrize(("form", "camera"), [("mono", None), ("colour", COLOUR)])
def test_removed_is_the_reflections_share_of_the_light(form, camera):
    result = polrr.separate(as_array(view_at(0, form=form)), camera)
    reflection, transmission = result.reflection.mean(), result.transmission.mean()
    assert result.removed == pytest.approx(reflection / (reflection + transmission), abs=0.005)
    assert result.removed > 0.2


def test_when_nothing_was_removed_the_advice_says_so_and_guesses_no_cause():
    array = as_array(view_at(0, side=32))
    result = polrr.separate(array, model=Identity())
    assert result.removed < 1e-4
    assert result.advice == "nothing was removed: if there is glass in view, mark it with mask="
    masked = polrr.separate(array, model=Identity(), mask=np.ones_like(array))
    assert masked.advice == "nothing was removed inside mask="


class Reporting(torch.nn.Module):
    """Removes nothing, and reports the given probabilities."""

    def __init__(self, **maps):
        super().__init__()
        self.maps = {name: torch.full((1, 1, 4, 4), value) for name, value in maps.items()}

    def forward(self, planes):
        return polrr.Separation(planes.mean(1, keepdim=True), **self.maps)


@pytest.mark.parametrize(
    ("glass", "head_on", "is_said"), [(0.9, 0.8, True), (0.9, 0.2, False), (0.3, 0.3, False)]
)
def test_head_on_is_said_only_of_glass_that_the_model_finds_to_be(glass, head_on, is_said):
    model = Reporting(glass=glass, head_on=head_on)
    advice = polrr.separate(as_array(view_at(0, side=32)), model=model).advice
    assert ("head-on" in advice) == is_said


@pytest.mark.slow
def test_head_on_is_said_of_glass_that_is_and_not_of_other_glass_or_of_none():
    def said(**settings):
        glass = GlassSettings(near_normal=0, curved=0, field_of_view=(8, 20), **settings)
        results = (polrr.separate(as_array(view_at(0, seed, glass=glass))) for seed in range(8))
        return sum("head-on" in (each.advice or "") for each in results)

    assert said(incidence=(8, 16), strength=(0.6, 1.5)) >= 4
    assert said(incidence=(72, 80)) == said(water=1, incidence=(40, 70)) == 0
    assert said(absent=1) <= 1
