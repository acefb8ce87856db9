import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

import polrr
from polrr.models import PaneNet
from polrr.models.pane.refinement import layer_basis, layer_features
from polrr.models.pane.separable import SeparableFilter
from polrr.models.pane.strips import RowInterpolation, window
from polrr.polarization.frames import Frames, MosaicFrames
from polrr.polarization.mosaic import SONY_LAYOUT
from polrr.polarization.resizing import resize
from polrr.training.weights import grow
from tests.inference.clips import view_at


@given(st.integers(0, 8), st.integers(17, 40), st.integers(3, 6))
def test_the_separable_filter_equals_scipys(reach, height, blocks):
    rng, margin = np.random.default_rng(0), 4 if reach <= 4 else 8
    taps, images = rng.random(2 * reach + 1), rng.random((2, height, 8 * blocks))
    expected = ndimage.correlate1d(ndimage.correlate1d(images, taps, 1), taps, 2)
    found = SeparableFilter(torch.from_numpy(taps), margin)(torch.from_numpy(images))
    np.testing.assert_allclose(found, expected[:, margin:-margin, margin:-margin])


@given(st.integers(1, 70), st.integers(1, 300), st.data())
def test_any_rows_of_the_maps_are_those_of_the_resized_maps(grid, height, data):
    start = data.draw(st.integers(-3, height - 1))
    stop = data.draw(st.integers(max(start, 0) + 1, height + 3))
    maps = torch.rand(grid, 5, dtype=torch.float64)
    expected = resize(maps, (height, 5))[torch.arange(start, stop).clamp(0, height - 1)]
    torch.testing.assert_close(
        RowInterpolation(grid, height, 3, maps).between(start, stop)(maps), expected
    )


@given(st.sampled_from([1, 2, 4]), st.integers(4, 21), st.integers(0, 3), st.integers(1, 12))
def test_padding_continues_the_pattern_of_sites(period, length, periods_before, after):
    start, stop = -period * periods_before, length + after
    padded = window(torch.arange(length) % period, 0, start, stop, period)
    assert torch.equal(padded, torch.arange(start, stop) % period)


@pytest.mark.parametrize("form", ["mono", "colour"])
def test_frames_held_as_a_mosaic_give_what_their_planes_give(form):
    frames, model = view_at(0, form=form, side=34, clipped=1).shoot_mixture(), polrr.load()
    held = MosaicFrames(frames.mosaic, frames.layout, frames.bayer)
    assert (held.size, held.form, held.colours) == (frames.size, frames.form, frames.colours)
    torch.testing.assert_close(model.network(held).transmission, model(frames).transmission)


@pytest.mark.parametrize("sigma", [0.5, 1])
def test_a_colour_mosaic_has_no_black_dots_or_overshoot_beside_bright_edges(sigma):
    y, x = np.indices((256, 256))
    is_bright = (np.hypot(x - 80, y - 90) < 50) | ((x + y // 3) % 48 < 5) & (x > 150)
    is_bright &= np.hypot(x - 80, y - 90) > 3
    grey = ndimage.gaussian_filter(np.where(is_bright, 0.7, 0.06), sigma)
    frames = MosaicFrames(torch.from_numpy(grey).float()[None], SONY_LAYOUT, "RGGB")
    found = polrr.load()(frames).transmission[0].mean(0)
    assert found.min() > 0.06 * 0.8 and found.max() < 0.7 * 1.03


def test_a_new_second_pass_leaves_a_trained_first_one_as_it_is():
    first, both = PaneNet(width=8, grid=24).eval(), PaneNet(width=8, grid=24, refine_width=8).eval()
    grow(both, first.state_dict())
    frames = view_at(0, form="stack", side=48).shoot_mixture()
    torch.testing.assert_close(both(frames).transmission, first(frames).transmission)


@given(st.floats(-0.3, 0.3), st.floats(0, 6.3))
def test_the_second_pass_measures_how_much_of_r_was_left_in_t(left, phase):
    # An edge of a reflection that is 0.8 polarized, before a scene that is not.
    edge = torch.tensor([1, 0.8 * np.cos(phase), 0.8 * np.sin(phase)], dtype=torch.float32)
    removed = torch.cat([torch.zeros(1), edge[1:] / 0.8**2 * (1 - left)]).view(1, 3, 1, 1)
    moments = torch.outer(edge, edge)[[0, 0, 0, 1, 2, 1], [0, 1, 2, 1, 2, 2]]
    of_view = torch.cat([edge, moments.repeat(3), torch.zeros(1)]).view(1, -1, 1, 1)
    features = layer_features(layer_basis(removed), torch.zeros(1, 1, 1, 1), of_view).flatten()
    assert features[0] / 3 == pytest.approx(
        left * (1 - left) / (left**2 + (1 - left) ** 2), abs=1e-4
    )
    assert features[3:10].abs().max() < 1e-4


def test_a_frame_too_large_to_read_whole_gets_the_filter_of_its_smaller_copy():
    frames, network = view_at(0, form="mono_stack", side=256).shoot_mixture(), polrr.load().network
    large = Frames(resize(frames.samples, (1100, 1300)))
    ours, theirs = (
        network.apply_filter(frames, network.predict_filter(each)).transmission
        for each in (large, frames)
    )
    assert (ours - theirs).abs().mean() < 0.03 * theirs.mean()
