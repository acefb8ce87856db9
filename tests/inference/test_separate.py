import re

import cv2
import numpy as np
import pytest
import torch

import polrr
from polrr import Camera, UserError
from polrr.models import Malus
from polrr.models.pane import strips
from polrr.polarization.frames import Frames
from polrr.polarization.mosaic import SONY_LAYOUT, split_mosaic
from tests.camera.forms import angle_images, quad_view
from tests.helpers import CHECKOUT, run, save
from tests.inference.clips import as_array, view_at

COLOUR = Camera(bayer="RGGB")


@pytest.fixture(scope="module")
def mosaic():
    return as_array(view_at(0))


def test_every_form_of_an_array_gives_what_its_file_gives(mosaic, tmp_path):
    expected = polrr.separate(save(tmp_path / "a.png", mosaic))
    assert expected.transmission.shape == mosaic.shape and expected.transmission.dtype == np.float32
    padded = np.pad(mosaic, ((0, 0), (0, 10)))
    forms = [
        mosaic,
        mosaic // 16,
        np.frombuffer(mosaic.tobytes(), np.uint16).reshape(mosaic.shape),
        padded[:, :-10],
        np.asfortranarray(mosaic),
        mosaic[..., None],
        mosaic.astype(">u2"),
        mosaic / 65535,
    ]
    before = mosaic.copy()
    for array in forms:
        np.testing.assert_allclose(
            polrr.separate(array).transmission, expected.transmission, atol=1e-3
        )
    assert np.array_equal(mosaic, before)


def test_angle_stacks_with_their_axis_first_or_last(mosaic):
    images = list(angle_images(mosaic).values())
    first = polrr.separate(images)
    assert first.transmission.shape == (128, 128)
    assert np.array_equal(polrr.separate(np.dstack(images)).transmission, first.transmission)
    rgb = polrr.separate(np.stack(images)[..., None] // np.array([1, 2, 4], np.uint16))
    assert rgb.transmission.shape == (128, 128, 3)
    means = rgb.transmission.mean((0, 1))
    assert means / means[0] == pytest.approx([1, 0.5, 0.25], abs=0.02)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda x: as_array(view_at(0, form="colour", raw_colour=1)), "colour mosaic"),
        (quad_view, "quad view"),
        (lambda x: np.stack([x] * 7), "polrr.Stream"),
        (lambda x: np.stack([x] * 4), "shows a mosaic pattern"),
        (lambda x: x.ravel(), "not an image"),
        (lambda x: [x, x[:8]], "different sizes"),
        (lambda x: x * np.nan, "NaN"),
        (lambda x: np.broadcast_to(x[0, 0], (9000, 9000)), "64 megapixels"),
        (lambda x: None, "not an image"),
    ],
)
def test_arrays_are_checked_as_files_are(mosaic, make, message):
    with pytest.raises(UserError, match=message):
        polrr.separate(make(mosaic))


@pytest.mark.parametrize("camera", [Camera(), COLOUR, Camera((45, 90, 0, 135), "GBRG")])
@pytest.mark.parametrize("size", [(256, 256), (202, 134), (18, 250)])
def test_strips_give_what_the_whole_frame_gives_in_training(monkeypatch, camera, size):
    array = as_array(view_at(0, form="colour", clipped=1))[: size[0], : size[1]]
    model = polrr.load(precision="fp32")
    monkeypatch.setattr(strips, "STRIP_SAMPLES", 1)
    camera = Camera(camera.layout, camera.bayer, checks=False)
    found = polrr.separate(array, camera, model)
    samples = split_mosaic(torch.from_numpy(array / np.float32(65535)), camera.layout)
    whole = model.requires_grad_()(Frames(samples[None, None], camera.layout, camera.bayer))
    for name, layer in whole.layers.items():
        expected = layer[0].detach().permute(1, 2, 0).squeeze(2)
        np.testing.assert_allclose(getattr(found, name), expected, atol=2e-5)


def test_planes_are_the_mean_of_each_tile(mosaic):
    full = polrr.separate(mosaic).transmission
    half = polrr.separate(mosaic, resolution="planes").transmission
    np.testing.assert_allclose(half, full.reshape(128, 2, 128, 2).mean((1, 3)), atol=1e-6)


def test_any_model_will_do(mosaic):
    result = polrr.separate(mosaic, model=Malus())
    planes = split_mosaic(torch.from_numpy(mosaic / np.float32(65535)), SONY_LAYOUT)
    np.testing.assert_allclose(
        result.transmission, Malus()(planes[None]).transmission[0, 0], atol=1e-6
    )
    assert result.expected_error is None and result.advice is None


def test_the_view_is_srgb_with_the_given_gains():
    result = polrr.separate(as_array(view_at(0, form="colour", exposure=(0.3, 0.3))), COLOUR)
    linear = (result.transmission * [3, 2, 2.4]).clip(0, 1)
    coded = np.where(linear < 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)
    assert abs(result.view(2, (1.5, 1, 1.2)) - 255 * coded).max() < 0.7
    with pytest.raises(UserError, match="white_balance"):
        result.view(white_balance=(1, 1))


def test_a_raw_colour_frame_is_neither_green_nor_dark_and_burnt_parts_are_not_pink(mosaic):
    gains = np.tile(np.kron([[0.5, 1], [1, 0.6]], np.ones((2, 2))), (64, 64))
    raw = (mosaic * gains / 3).astype(np.uint16)
    raw[:20, :20] = 65535
    result = polrr.separate(raw, COLOUR)
    picture = result.view()
    assert np.ptp(picture[32:].mean((0, 1))) < 10 and np.quantile(picture[32:], 0.99) > 200
    assert np.ptp(result.view(exposure=0.5)[:12, :12].astype(int), axis=2).max() < 6


def test_a_notebook_shows_the_input_beside_the_result(mosaic):
    shown = cv2.imdecode(np.frombuffer(polrr.separate(mosaic)._repr_png_(), np.uint8), 0)
    assert shown.shape == (256, 512) and shown[:, :256].mean() > shown[:, 256:].mean() + 10


@pytest.mark.parametrize("part", ["Python", pytest.param("ONNX", marks=pytest.mark.slow)])
def test_the_examples_of_the_api_page(mosaic, tmp_path, part):
    save(tmp_path / "capture.png", mosaic)
    page = (CHECKOUT / "docs/api.md").read_text("utf-8").partition("\n## ONNX")
    frames = [as_array(view_at(time, form="colour")) for time in range(3)]
    names = {"frames": frames}
    if part == "ONNX":
        run("export", "takes=mosaic", "output=onnx")
    for code in re.findall(r"```python\n(.*?)```", page[2 * (part == "ONNX")], re.DOTALL):
        exec(code, names)
    expected = polrr.separate(mosaic, model=polrr.load(precision="fp32")).transmission
    np.testing.assert_allclose(
        names["transmission"], expected, atol=1e-3 if part == "ONNX" else 0.02
    )
