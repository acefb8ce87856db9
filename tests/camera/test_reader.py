import struct
import zlib

import numpy as np
import pytest
import tifffile
import torch

import polrr
from polrr import Camera, UserError
from polrr.camera.discovery import find_captures
from polrr.camera.patterns import is_quad_view
from polrr.camera.reader import Reader
from polrr.polarization.mosaic import split_mosaic
from tests.camera.forms import (
    angle_images,
    counts,
    every_form,
    in_colour,
    mosaic_of,
    pack,
    quad_view,
)
from tests.helpers import REFERENCE, load_image, needs_reference, pairs, save, twelve_bits


@pytest.fixture(scope="module")
def low():
    return counts(mosaic_of(512), 4095)


def planes_of(mosaic, white):
    return split_mosaic(torch.from_numpy(mosaic / np.float32(white)))[None]


def test_every_form_reads_the_same(low, tmp_path):
    for name, path, camera in every_form(low, tmp_path):
        difference = (polrr.read(path, camera) - planes_of(low * 16, 65535)).abs().max()
        assert difference < 2e-5, name


@pytest.mark.slow
@needs_reference
def test_every_form_of_a_real_capture_gives_the_same_prediction(tmp_path):
    original = REFERENCE / "captures/glass.png"
    model = polrr.load()
    expected = model(polrr.read(original)).transmission
    for name, path, camera in every_form((load_image(original) + 8) // 16, tmp_path):
        error = (model(polrr.read(path, camera)).transmission - expected).square().mean()
        assert error < 1e-6, name


@pytest.mark.parametrize("suffix", ["png", "bmp", "pgm", "tif"])
def test_eight_bits(low, tmp_path, suffix):
    mosaic = (low >> 4).astype(np.uint8)
    read = polrr.read(save(tmp_path / f"a.{suffix}", mosaic))
    torch.testing.assert_close(read, planes_of(mosaic, 255))


def test_a_dark_high_aligned_frame_is_not_taken_for_a_low_aligned_one(low, tmp_path):
    dark = (low // 20) * 16
    assert dark.max() < 4096
    torch.testing.assert_close(polrr.read(save(tmp_path / "r.png", dark)), planes_of(dark, 65535))


def test_a_dark_shot_takes_the_scale_of_its_sixteen_bit_scene(low, tmp_path):
    save(tmp_path / "m.png", low * 15)
    save(tmp_path / "r.png", low)
    _, reflection = Reader([], Camera()).read_scene(find_captures(tmp_path, Camera()))
    torch.testing.assert_close(reflection.frames().samples[0], planes_of(low, 65535))


def test_three_angles_give_the_fourth(low, tmp_path):
    for angle, image in list(angle_images(low).items())[:3]:
        save(tmp_path / f"x_{angle}.png", image)
    i0, i45, i90, i135 = polrr.read(tmp_path)[0]
    torch.testing.assert_close(i135, (i0 + i90 - i45).clamp(0, 1))


def test_rgb_stack_keeps_the_order_of_its_colours(low, tmp_path):
    for angle, image in angle_images(low).items():
        save(tmp_path / f"x_{angle}.png", np.dstack([image * 4, image * 8, image * 16]))
    means = polrr.read(tmp_path).mean(dim=(1, 2, 3))
    torch.testing.assert_close(means / means[0], torch.tensor([1, 0.5, 0.25]))


def test_colour_mosaic(low, tmp_path):
    means = polrr.read(
        save(tmp_path / "c.png", in_colour(low * 16).astype("u2")), Camera(bayer="RGGB")
    ).mean((1, 2, 3))
    torch.testing.assert_close(means / means[0], torch.tensor([1, 0.5, 0.25]), atol=0.02, rtol=0)


@pytest.mark.parametrize("count", [2, 4])
def test_pages_that_hold_mosaics_are_frames(low, tmp_path, count):
    frames = np.stack([np.roll(low, 8 * page, 0) * 16 for page in range(count)])
    tifffile.imwrite(tmp_path / "film.tif", frames, photometric="minisblack")
    torch.testing.assert_close(polrr.read(tmp_path / "film.tif"), planes_of(frames, 65535)[0])


MISREADS = {
    "camera=imx250myr": lambda low: ("a.png", in_colour(low * 16).astype("u2")),
    r"camera.gamma=2\.[123]": lambda low: (
        "a.png",
        ((low / 4095) ** (1 / 2.2) * 65535).astype("u2"),
    ),
    "camera.quad_view=true": lambda low: ("a.png", quad_view(low)),
    "ordinary colour image": lambda low: ("a.png", np.dstack([low, low // 2, low])),
    "is a JPEG": lambda low: ("a.jpg", (low >> 4).astype(np.uint8)),
    "NaN": lambda low: ("a.tif", np.where(low == low.max(), np.nan, low / 4095).astype("f4")),
    "camera.white_level": lambda low: ("a.tif", low.astype(np.float32)),
    "under 4 pixels": lambda low: ("a.png", low[:2, :2]),
}


@pytest.mark.parametrize("message", MISREADS)
def test_misreads_are_refused_with_the_file_and_the_fix(low, tmp_path, message):
    name, image = MISREADS[message](low)
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        polrr.read(save(tmp_path / name, image))


@pytest.mark.parametrize("strength", [0.2, 3.0])
def test_quad_views_are_told_from_mosaics_however_polarized(tmp_path, strength):
    for planes in pairs(8, 128, incidence=(50.0, 60.0), strength=(strength, strength))[0]:
        mosaic = twelve_bits(planes)
        polrr.read(save(tmp_path / "a.png", mosaic))
        with pytest.raises(UserError, match="quad view"):
            polrr.read(save(tmp_path / "a.png", quad_view(mosaic)))


def test_level_stripes_are_not_a_quad_view():
    rows = np.random.default_rng(0).integers(500, 3500, (64, 1), np.uint16)
    stripes = np.kron(rows, np.ones((8, 512), np.uint16))
    assert not is_quad_view(stripes)


def test_a_wrong_pairing_of_angles_is_refused_and_its_suggested_layout_is_accepted(tmp_path):
    low = counts(mosaic_of(512), 4095)
    low[::2, 1::2], low[1::2, 1::2] = low[1::2, 1::2].copy(), low[::2, 1::2].copy()
    with pytest.raises(UserError, match=r"camera.layout=\[") as refused:
        polrr.read(save(tmp_path / "a.png", low))
    layout = str(refused.value).split("[")[-1].split("]")[0].split(",")
    means = polrr.read(tmp_path / "a.png", Camera(layout=tuple(map(int, layout))))[0].mean((1, 2))
    assert float((means[0] + means[2]) / (means[1] + means[3])) == pytest.approx(1, abs=0.05)


def test_raw_of_the_wrong_size_or_an_unknown_packing(low, tmp_path):
    pack(low, "12p").tofile(tmp_path / "a.raw")
    with pytest.raises(UserError, match=r"not a 2448x2048 frame.*camera.width"):
        polrr.read(tmp_path / "a.raw")
    with pytest.raises(UserError, match="two packings"):
        polrr.read(tmp_path / "a.raw", Camera(width=512, height=512))


@pytest.mark.parametrize("suffix", ["png", "tif", "npy"])
@pytest.mark.parametrize("kept", [0, 0.0001, 0.5])
def test_truncated_files(low, tmp_path, suffix, kept):
    path = tmp_path / f"a.{suffix}"
    np.save(path, low) if suffix == "npy" else save(path, low)
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(UserError, match=f"a.{suffix} cannot be read"):
        polrr.read(path)


@pytest.mark.parametrize("side", [8001, 60_000])
def test_huge_images_are_refused_on_their_header(low, tmp_path, side):
    content = bytearray(save(tmp_path / "a.png", low).read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(UserError, match="64 megapixels"):
        polrr.read(tmp_path / "a.png")


@needs_reference
@pytest.mark.parametrize(
    ("name", "camera", "shape"),
    [
        ("pond.png", Camera(), (1, 4, 1024, 1224)),
        ("office_stack", Camera(), (1, 4, 1024, 1224)),
        ("tiff_named.png", Camera(), (1, 4, 230, 320)),
        ("colour.png", Camera(bayer="RGGB"), (3, 4, 256, 306)),
        ("gamma_coded.png", Camera(gamma=2.2), (1, 4, 1024, 1224)),
    ],
)
def test_real_captures_are_accepted(name, camera, shape):
    assert polrr.read(REFERENCE / "captures" / name, camera).shape == shape


@needs_reference
def test_real_misreads_are_refused(tmp_path):
    glass = load_image(REFERENCE / "captures/glass.png")
    cases = {
        REFERENCE / "captures/colour.png": "colour mosaic",
        REFERENCE / "captures/gamma_coded.png": "camera.gamma=2.2",
        save(tmp_path / "coded.png", ((glass / 65535) ** (1 / 2.2) * 65535).astype("u2")): "gamma",
        save(tmp_path / "quad.png", quad_view(glass)): "quad view",
    }
    for path, message in cases.items():
        with pytest.raises(UserError, match=message):
            polrr.read(path)
