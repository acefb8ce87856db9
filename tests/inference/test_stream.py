import gc
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import polrr
from polrr.models import PaneNet
from tests.inference.clips import as_array, score, view_at


@pytest.fixture
def looks(monkeypatch):
    """Grows each time that the network runs."""
    calls, design = [], PaneNet.predict_filter
    monkeypatch.setattr(PaneNet, "predict_filter", lambda *x: calls.append(None) or design(*x))
    return calls


def test_a_still_scene_with_fresh_noise_does_not_flicker():
    views, stream = view_at(0, noisy=1), polrr.Stream()
    means = [stream(as_array(views)).transmission.mean() for _ in range(12)]
    assert np.ptp(means) < 0.002 * np.mean(means)


@pytest.mark.parametrize(
    ("form", "camera"),
    [("mono", None), pytest.param("colour", polrr.Camera(bayer="RGGB"), marks=pytest.mark.slow)],
)
def test_moving_scenes_come_out_as_well_with_a_third_of_the_looks(looks, form, camera):
    clips = [[view_at(time, seed, form) for time in range(7)] for seed in range(3)]
    shots = [(as_array(views), views) for clip in clips for views in clip]
    stream = polrr.Stream(camera)
    streamed = [score(stream(array), views) for array, views in shots]
    assert len(looks) == 9
    alone = [score(polrr.separate(array, camera), views) for array, views in shots]
    assert np.mean(streamed) > np.mean(alone) - 0.5


def test_after_a_cut_the_result_is_at_once_that_of_separate():
    stream, other = polrr.Stream(), as_array(view_at(0, seed=2))
    stream(as_array(view_at(0)))
    result = stream(other)
    assert result.is_new_view
    assert np.array_equal(result.transmission, polrr.separate(other).transmission)


def test_a_moved_camera_is_caught_up_with_in_three_frames():
    views, stream = view_at(0), polrr.Stream()
    before, after = as_array(views)[:, :224], as_array(views)[:, 12:236]
    stream(before)
    *_, third = (stream(after).transmission for _ in range(3))
    expected = polrr.separate(after).transmission
    assert np.sqrt(np.square(third - expected).mean()) < 0.03 * expected.mean()


def test_a_dark_first_frame_or_another_size_does_not_spoil_the_rest():
    bright = as_array(view_at(0)) // 4 | 1
    stream = polrr.Stream()
    stream(bright // 5)
    for frame in (bright, bright[:100]):
        assert np.array_equal(stream(frame).transmission, polrr.separate(frame).transmission)


def test_results_own_their_memory_and_the_stream_does_not_grow():
    frames, stream = [as_array(view_at(time, side=32)) for time in range(8)], polrr.Stream()
    first = stream(frames[0])
    kept = first.transmission.copy()

    def tensors_after_a_round():
        for frame in frames + frames[::-1]:
            stream(frame)
        gc.collect()
        return sum(type(each) is torch.Tensor for each in gc.get_objects())

    assert tensors_after_a_round() >= tensors_after_a_round()
    assert np.array_equal(first.transmission, kept)


def test_the_view_follows_a_fade_smoothly_and_is_never_white_after_a_dark_start():
    array, stream = as_array(view_at(0, side=32)), polrr.Stream()
    exposures = [
        stream((array * 0.5 * gain).astype("u2") | 1).tone.exposure for gain in [1] + [0.8] * 20
    ]
    steps = np.diff(np.log(exposures))
    assert steps.min() > 0 and steps.max() < 0.05
    assert exposures[-1] == pytest.approx(exposures[0] / 0.8, rel=0.03)

    for dark in (0 * array, array // 40 | 1):
        stream.reset()
        stream(dark)
        assert stream(array).view().mean() == pytest.approx(
            polrr.separate(array).view().mean(), rel=0.15
        )


def test_a_fixed_exposure_stays_and_a_views_white_balance_keeps_it():
    array, stream = (
        as_array(view_at(0, form="colour", side=32)),
        polrr.Stream("imx250myr", exposure=0.5),
    )
    stream(array // 4 | 1)
    result = stream(array)
    assert result.tone.exposure == 0.5
    assert np.array_equal(result.view(white_balance=(1, 1, 1)), result.view(0.5, (1, 1, 1)))


@pytest.mark.parametrize("level", [0, 65535])
def test_a_black_or_saturated_start_leaves_no_trace(level):
    array, stream = as_array(view_at(0, side=32)), polrr.Stream()
    assert np.isfinite(stream(np.full_like(array, level)).transmission).all()
    result, expected = stream(array), polrr.separate(array)
    assert (
        np.array_equal(result.transmission, expected.transmission) and result.tone == expected.tone
    )


def test_threads_that_share_a_stream_each_get_their_own_layers():
    arrays, stream = [as_array(view_at(0, seed, side=32)) for seed in (1, 2)], polrr.Stream()
    expected = [polrr.separate(each).transmission for each in arrays]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(stream, arrays * 4))
    for result, transmission in zip(results, expected * 4, strict=True):
        np.testing.assert_allclose(result.transmission, transmission, atol=1e-3)


def test_a_subclass_is_run_as_it_is_written():
    class Halved(PaneNet):
        def forward(self, frames):
            return super().forward(frames).map_layers(lambda layer: layer / 2)

    class HalvedFilter(PaneNet):
        def apply_filter(self, frames, filter):
            return super().apply_filter(frames, filter).map_layers(lambda layer: layer / 2)

    array, plain = as_array(view_at(0, side=32)), PaneNet(width=4, grid=8)
    for network in (Halved(width=4, grid=8), HalvedFilter(width=4, grid=8)):
        network.load_state_dict(plain.state_dict())
        found, expected = (polrr.separate(array, model=x).transmission for x in (network, plain))
        np.testing.assert_allclose(found, expected / 2, atol=1e-6)


def test_r_is_right_after_the_buffer_and_t_have_been_changed_and_after_pickling():
    array = as_array(view_at(0, side=32))
    expected = polrr.separate(array).reflection
    result = polrr.Stream()(array)
    copy = pickle.loads(pickle.dumps(polrr.Stream()(array)))
    array[:] = 0
    result.transmission[:] = 0
    assert np.array_equal(result.reflection, expected) and np.array_equal(copy.reflection, expected)
