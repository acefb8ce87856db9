"""No frame of a stream spoils the ones after it."""

import numpy as np
import pytest
import torch

import polrr
from polrr import Camera, UserError
from polrr.camera import as_camera, live
from polrr.camera.live import FrameReader
from tests.camera.forms import counts, in_colour, mosaic_of
from tests.helpers import save

LIGHT = mosaic_of(512)
LOW = counts(LIGHT, 4095)
NOISE = np.random.default_rng(0).integers(0, 2**16, LOW.shape, np.uint16)
BLANK = {"black": 0 * LOW, "capped": NOISE % 3, "grey": 0 * LOW + 900, "white": 0 * LOW + 4095}


@pytest.mark.parametrize("first", BLANK)
@pytest.mark.parametrize(
    ("light", "fix"), [(in_colour(LIGHT), "imx250myr"), (LIGHT ** (1 / 2.2), "camera.gamma=2")]
)
def test_a_blank_first_frame_hides_no_misreading(first, light, fix):
    read = FrameReader(Camera())
    read(BLANK[first])
    for _ in range(2):
        with pytest.raises(UserError, match=fix):
            read(counts(light, 4095))
    assert round(read(LOW).settings.white) == 4096


@pytest.mark.parametrize("earlier", [0, 3])
@pytest.mark.parametrize("odd", ["bad pixels", "aligned high", "all ones"])
def test_one_odd_frame_darkens_no_later_one(odd, earlier):
    spotted = LOW.copy()
    spotted[10:16, 7] = 65535
    frame = {"bad pixels": spotted, "aligned high": LOW * 16, "all ones": LOW | 65535}[odd]
    read = FrameReader(Camera())
    whites = [round(read(each).settings.white) for each in [*[LOW] * earlier, frame, LOW]]
    assert whites[-2:] == [4096 if odd == "bad pixels" else 65535, 4096]


def test_a_scale_outlasts_dark_frames_for_as_long_as_it_was_seen_or_until_reset():
    read, bright = FrameReader(Camera()), counts(LIGHT, 60000)
    whites = [round(read(each).settings.white) for each in [*[bright] * 3, *[LOW] * 5]]
    assert whites == [65535] * 6 + [4096] * 2
    read(bright)
    read.reset()
    assert round(read(LOW).settings.white) == 4096


@pytest.mark.parametrize("degree", [0.4, 0.01])
def test_a_steady_stream_is_not_copied_or_checked_again(monkeypatch, degree):
    read, frame = FrameReader(Camera()), counts(mosaic_of(512, degree=degree), 4095)
    first = read(frame)
    monkeypatch.delattr(live, "check_frame")
    later = read(np.roll(frame, 8, 1))
    assert later.read_as == first.read_as and np.shares_memory(read(frame).values, frame)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_tensors_of_any_float_type(dtype):
    tensor = torch.tensor(LIGHT, dtype=dtype, requires_grad=True)
    frame = FrameReader(Camera())(tensor)
    np.testing.assert_allclose(frame.settings.linear(frame.values), LIGHT, atol=2e-3)


def test_a_camera_by_name_and_the_planes_of_a_colour_file(tmp_path):
    assert as_camera("imx250myr") == Camera(bayer="RGGB") and as_camera("imx250mzr") == Camera()
    with pytest.raises(UserError, match="one of imx250myr, imx250mzr"):
        as_camera("../predict")
    planes = polrr.read(save(tmp_path / "a.png", counts(in_colour(LIGHT))), "imx250myr")
    frame = FrameReader(Camera())(planes)
    assert "RGB stack of 0/45/90/135" in frame.read_as
    assert torch.equal(frame.frames().samples[0], planes)
