import gc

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
