"""A frame's neighbours settle only what it leaves open."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from polrr import Camera, UserError
from polrr.camera import capture
from polrr.camera.discovery import find_captures
from polrr.camera.reader import Reader
from tests.camera.forms import behind, counts, in_colour, mosaic_of
from tests.helpers import save

LIGHT = mosaic_of()


def read_all(frames, camera=None, folder="in"):
    """The RawFrame, or the refusal, of each frame in one folder."""
    camera = camera or Camera()
    for index, frame in enumerate(frames):
        save(Path(f"{folder}/f{index + 1}.png"), frame)
    captures = find_captures(Path(folder), camera)
    reader = Reader(captures, camera)
    results = []
    for each in captures:
        try:
            results.append(reader.read(each))
        except UserError as error:
            results.append(str(error))
    return results


def whites(frames, camera=None):
    return {round(shot.settings.white) for shot in read_all(frames, camera)}


def test_one_bright_frame_settles_the_dark_ones():
    dark = counts(LIGHT, 3000)
    assert whites([dark] * 20) == {4096}
    assert whites([*[dark] * 11, counts(LIGHT, 9000), *[dark] * 8]) == {65535}


def with_bad_pixels(frame, value):
    frame = frame.copy()
    frame[5:65:10, 7] = value
    return frame


FORMS = {
    "low": lambda light: counts(light, 4095),
    "low, saturated": lambda light: counts((3 * light).clip(0, 1), 4095),
    "high": lambda light: counts(light, 4095) * 16,
    "high, dark": lambda light: counts(light / 20, 4095) * 16,
    "stretched": lambda light: counts(counts(light, 4095) / 4095, 65535),
    "stuck pixels": lambda light: with_bad_pixels(counts(light, 4095), 65535),
    "hot pixels": lambda light: with_bad_pixels(counts(light, 4095), 5000),
    "high, hot pixels": lambda light: with_bad_pixels(counts(light / 20, 4095) * 16, 50005),
    "blank": lambda light: counts(0 * light + 1, 65535),
    "8 bits": counts,
    "10 bits": lambda light: counts((3 * light).clip(0, 1), 1023),
    "16 bits": lambda light: counts(light, 65535),
}


@pytest.mark.parametrize("odd", sorted(FORMS.keys() - {"16 bits"}))
def test_no_odd_file_darkens_a_twelve_bit_one(odd):
    before, _, after = read_all([FORMS[name](LIGHT) for name in ("low", odd, "stuck pixels")])
    assert round(before.settings.white) == round(after.settings.white) == 4096


def test_bad_pixels_do_not_hide_that_a_dark_frame_is_aligned_high():
    assert whites([FORMS["high, hot pixels"](LIGHT)]) == {65535}


@given(st.lists(st.sampled_from(sorted(FORMS)), min_size=2, max_size=5))
def test_a_file_reads_the_same_beside_any_others_unless_its_scale_is_assumed(names):
    frames = [FORMS[name](mosaic_of(96, seed=seed)) for seed, name in enumerate(names)]
    with tempfile.TemporaryDirectory(dir=".") as root:
        for index, together in enumerate(read_all(frames, folder=f"{root}/all")):
            [alone] = read_all(frames[index : index + 1], folder=f"{root}/{index}")
            if "bit depth is assumed" not in together.read_as:
                assert (together.settings, together.read_as) == (alone.settings, alone.read_as)
                assert torch.equal(together.frames().samples, alone.frames().samples)


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_saturation_gives_the_bit_depth_and_otherwise_the_setting_is_named(bits):
    [shot] = read_all([counts(LIGHT, 2**bits - 1)])
    assert "camera.bit_depth" in shot.read_as
    [shot] = read_all([counts(LIGHT, 2**bits - 1)], Camera(bit_depth=bits))
    assert round(shot.settings.white) == 2**bits and "bit_depth" not in shot.read_as
    dark, clipped = read_all(
        [counts(LIGHT, 2**bits - 1), counts((3 * LIGHT).clip(0, 1), 2**bits - 1)]
    )
    assert dark.settings == clipped.settings == shot.settings
    assert "bit_depth" in dark.read_as and "bit_depth" not in clipped.read_as


def test_a_colour_frame_fails_alone_and_a_dark_corner_hides_nothing():
    cornered = in_colour(LIGHT)
    cornered[:64, :64] = 0
    colour, mono = read_all([counts(cornered), counts(LIGHT)])
    assert "camera=imx250myr" in colour and "mono mosaic" in mono.read_as


def test_one_gamma_verdict_unless_a_frame_clearly_differs():
    telling, flat = mosaic_of(512), mosaic_of(512, degree=0.004)
    [alone] = read_all([counts(flat ** (1 / 2.2))])
    assert "camera.gamma" in alone.read_as
    coded = [counts(each ** (1 / 2.2)) for each in (flat, telling, telling)]
    *refused, linear = read_all([*coded, counts(telling)])
    assert all("Set camera.gamma=2.2" in each for each in refused)
    assert linear.settings.gamma == 1


def test_a_picture_without_a_pattern_is_reported(caplog):
    picture = counts(behind([0])[0])
    assert "no polarization pattern" in read_all([picture])[0]
    read_all([picture, counts(LIGHT)])
    assert "f1.png shows no polarization pattern" in caplog.text and "f2" not in caplog.text


@pytest.mark.parametrize(
    "light",
    [mosaic_of(degree=0.01), (8 * LIGHT).clip(0, 1), LIGHT / 200, 0 * LIGHT, 0 * LIGHT + 0.3],
)
def test_weak_clipped_and_dark_mosaics_are_read(light):
    [shot] = read_all([counts(light, 4095) * 16])
    np.testing.assert_allclose(shot.frames().samples[0, 0, 0], light[1::2, 1::2], atol=1e-3)


def test_the_neighbours_are_not_decoded_again_when_their_turn_comes(monkeypatch):
    decoded = []
    decode = capture.decode
    monkeypatch.setattr(capture, "decode", lambda *given: decoded.append(1) or decode(*given))
    read_all([counts(LIGHT, 3000)] * 30)
    assert len(decoded) <= 30 + 1  # The frame that asked for them may be one.


@pytest.mark.parametrize("side", [128, 600])
def test_a_featureless_view_is_no_quad_view(side):
    y, x = np.mgrid[:side, :side] / side - 0.5
    polarizers = np.tile([[0.9, 1.05], [0.95, 1.1]], (side // 2, side // 2))
    slope, vignette = 0.4 + 0.3 * x + 0.1 * y, 0.5 - 0.3 * (x**2 + y**2)
    shots = read_all([counts(light * polarizers, 4095) * 16 for light in (slope, vignette)])
    assert [shot.settings.form for shot in shots] == ["mosaic"] * 2
