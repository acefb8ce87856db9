"""Shots through a turned polarizer, as an ordinary camera saves them."""

import re
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
import torch
from PIL import ExifTags, Image, ImageCms, PngImagePlugin

import polrr
from polrr import Camera, UserError
from polrr.camera.discovery import find_captures
from polrr.camera.header import Exif
from polrr.camera.live import FrameReader
from polrr.camera.stacks import match_shots
from tests.camera.forms import behind, counts, mosaic_of
from tests.helpers import REFERENCE, load_image, needs_reference

FOUR = (0, 45, 90, 135)
SIDE = 224
SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def texture(seed):
    noise = np.random.default_rng(seed).standard_normal((SIDE, SIDE))
    layers = (cv2.GaussianBlur(noise, (0, 0), sigma) * sigma for sigma in (2, 5, 12))
    return (0.25 + 0.06 * sum(layers)).clip(0.02)


def shots(moves=((0, 0, 0),) * 4, parallax=1):
    """RGB light at each angle: a scene, and a weaker, polarized reflection before it."""
    shares = 0.2 + 0.18 * np.cos(np.radians(2 * np.array(FOUR)) - 1)
    grey = [
        moved(texture(0), *move) + share * moved(texture(1), *np.multiply(move, parallax))
        for move, share in zip(moves, shares, strict=True)
    ]
    return np.array(grey)[..., None] * [1, 0.9, 0.7]


def moved(image, x, y, degrees):
    matrix = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), degrees, 1) + np.array(
        [[0, 0, x], [0, 0, y]]
    )
    return cv2.warpAffine(image, matrix, (SIDE, SIDE), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)


LIGHT = shots()
MOVES = (0, 0, 0), (5, -3, 0.6), (-7.5, 2, -1), (1.5, 8, 0.3)


def srgb(light):
    return counts(np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055))


def save_shots(images, suffix="png", options=lambda index: {}):
    for index, image in enumerate(images):
        Image.fromarray(image).save(f"v_{FOUR[index]}.{suffix}", **options(index))


def exif(orientation=1, **tags):
    block = Image.Exif()
    block[ExifTags.Base.Orientation] = orientation
    block[ExifTags.IFD.Exif] = {ExifTags.Base[name]: x for name, x in tags.items()}
    return block.tobytes()


def error(light=LIGHT, camera=None):
    """The RMS difference of what is read from `light`, inside a margin."""
    difference = polrr.read(".", camera).permute(1, 2, 3, 0).numpy() - light
    return np.sqrt(np.square(difference[:, 16:-16, 16:-16]).mean())


def srgb_chunk():
    info = PngImagePlugin.PngInfo()
    info.add(b"sRGB", b"\0")
    return {"pnginfo": info}


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("jpg", {"quality": 98}),
        ("png", srgb_chunk()),
        ("png", {"icc_profile": SRGB_PROFILE}),
        ("tif", {"icc_profile": SRGB_PROFILE}),
        ("tif", {"exif": exif(ColorSpace=1)}),
    ],
)
def test_a_file_that_says_srgb_is_decoded_unless_gamma_is_set(suffix, options):
    save_shots(srgb(LIGHT), suffix, lambda _: options)
    assert error() < 0.004 and error(srgb(LIGHT) / 255, Camera(gamma=1)) < 0.004


def test_a_linear_mosaic_that_says_srgb_is_refused():
    Image.fromarray(counts(mosaic_of(512))).save("a.png", **srgb_chunk())
    with pytest.raises(UserError, match=r"says that it is sRGB.*camera.gamma=1"):
        polrr.read("a.png")


def test_damaged_exif_leaves_the_image_readable():
    save_shots(srgb(LIGHT), "jpg", lambda _: {"quality": 98, "exif": b"Exif\0\0garbage!!"})
    assert error() < 0.004


def test_a_photograph_is_stood_upright():
    save_shots(srgb(LIGHT), "jpg", lambda _: {"quality": 98, "exif": exif(orientation=6)})
    assert error(np.rot90(LIGHT, -1, (1, 2))) < 0.004


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_exposures_are_matched_to_the_first(suffix):
    settings = [(1 / 100, 200, 4), (1 / 200, 200, 4), (1 / 100, 400, 4), (1 / 50, 200, 8)]
    names = "ExposureTime", "ISOSpeedRatings", "FNumber"
    tags = [exif(ColorSpace=1, **dict(zip(names, each, strict=True))) for each in settings]
    gains = np.array([1, 0.5, 2, 0.5])[:, None, None, None]
    save_shots(
        srgb(LIGHT / 2 * gains),
        suffix,
        lambda i: {"quality": 98, "exif": tags[i]} if suffix == "jpg" else {"exif": tags[i]},
    )
    assert error(LIGHT / 2) < 0.003 and "2.0 stops" in FrameReader(Camera())(".").read_as


def test_what_a_longer_exposure_clipped_does_not_look_polarized():
    light, times = LIGHT.copy(), (2, 1, 1, 1)
    light[:, :20, :20] = 0.8
    images = [counts((x * time).clip(0, 1)) for x, time in zip(light, times, strict=True)]
    save_shots(images, "png", lambda i: {"exif": exif(ExposureTime=times[i] / 100)})
    corner = polrr.read(".")[..., :20, :20]
    assert corner.min() > 0.99 * corner.max()


def test_moved_shots_are_aligned_to_the_first_and_the_distance_is_given():
    save_shots(counts(shots(MOVES)))
    assert error() < 0.002
    distance = re.search("moved by up to (.*?) pixels", FrameReader(Camera())(".").read_as)
    assert 8 < float(distance[1]) < 11
    from_arrays = FrameReader(Camera())(list(counts(shots(MOVES)))).frames().samples[0]
    assert torch.equal(from_arrays, polrr.read("."))


def test_the_stronger_layer_is_followed():
    save_shots(counts(shots(MOVES, parallax=0.2)))
    read = polrr.read(".")[0, :, 16:-16, 16:-16].flatten(1).numpy()
    assert np.corrcoef([texture(0)[16:-16, 16:-16].ravel(), *read])[0].min() > 0.9


def test_moved_bayer_images_keep_their_colours():
    sites = np.tile([[0, 1], [1, 2]], (SIDE // 2, SIDE // 2))[None, ..., None]
    save_shots(counts(np.take_along_axis(shots(MOVES), sites, 3)[..., 0]))
    assert error(camera="imx250myr") < 0.004


@pytest.mark.parametrize("kind", ["clean", "noisy", "flat", "black borders", "one black"])
def test_an_aligned_stack_stays_bit_for_bit(kind):
    images = counts(LIGHT if kind != "flat" else 0 * LIGHT + [0.3, 0.2, 0.1])
    if kind == "noisy":
        images = np.random.default_rng(0).poisson(20 * LIGHT).astype(np.uint8)
    if kind == "black borders":
        images[1, :3], images[2, :, :5], images[3, :6] = 0, 0, 0
    if kind == "one black":
        images[2] = 0
    save_shots(images)
    frame = find_captures(Path(), Camera())[0].load(Camera())
    assert np.array_equal(match_shots(frame, [Exif()] * 4, Camera()).values, images)


def test_a_shot_of_another_view_is_refused():
    images = counts(LIGHT)
    images[2] = counts(texture(5)[..., None] * [1, 0.9, 0.7])
    save_shots(images)
    with pytest.raises(UserError, match=r"cannot be aligned: the shot at 90 .*camera.checks=false"):
        polrr.read(".")
    assert np.array_equal(FrameReader(Camera(checks=False))(".").values, images)


def test_numbered_pictures_of_different_views_are_not_merged():
    for number in (10, 50, 100):
        Image.fromarray(counts(texture(number))).save(f"{number}.png")
    with pytest.raises(UserError, match="if these are different views, rename them"):
        polrr.read(".")


def test_a_linear_stack_whose_light_changed_is_read_and_a_gamma_coded_one_is_not():
    light = behind(FOUR, 256)
    y, x = np.mgrid[-1:1:256j, -1:1:256j]
    save_shots(counts(light * np.array([1 + 0 * x, 1 + x * y / 20, 1 - x**2 / 20, 1 + y / 20])))
    assert polrr.read(".").shape == (1, 4, 256, 256)
    save_shots(counts(light ** (1 / 2.2)))
    with pytest.raises(UserError, match="gamma-coded"):
        polrr.read(".")


def save_dng(path, light, neutral, seconds, black=512, white=15000):
    sites = np.tile([[0, 1], [1, 2]], (SIDE // 2, SIDE // 2))[..., None]
    values = black + (white - black) * np.take_along_axis(light, sites, 2)[..., 0]
    tags = [
        (33421, "H", 2, (2, 2)),  # CFARepeatPatternDim
        (33422, "B", 4, (0, 1, 1, 2)),  # CFAPattern
        (33434, "2I", 1, (1, round(1 / seconds))),  # ExposureTime
        (50706, "B", 4, (1, 4, 0, 0)),  # DNGVersion
        (50714, "H", 1, black),
        (50717, "H", 1, white),
        (50728, "2I", 3, [x for each in neutral for x in (round(100 * each), 100)]),
    ]
    tifffile.imwrite(path, values.round().astype("u2"), photometric="cfa", extratags=tags)


def test_camera_raw_is_linear_with_its_levels_and_the_first_shots_white_balance():
    pytest.importorskip("rawpy")
    for index, (angle, light) in enumerate(zip(FOUR, LIGHT, strict=True)):
        gain, neutral = (0.5, (0.7, 1, 0.4)) if index % 2 else (1, (0.5, 1, 0.8))
        save_dng(f"v_{angle}.dng", gain * light * [0.5, 1, 0.8], neutral, gain / 100)
    assert error() < 0.003


def test_camera_raw_without_its_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    Path("a.NEF").write_bytes(b"MM\0*")
    with pytest.raises(UserError, match=r"\[raw\]"):
        polrr.read("a.NEF")


@needs_reference
@pytest.mark.parametrize("name", ["three_jpegs", "handheld", "named_folders", "bayer_stack"])
def test_forms_of_one_view_come_out_about_as_its_clean_files_do(name):
    def score(folder):
        result = polrr.separate(REFERENCE / "inputs" / folder, "imx250myr")
        truth = load_image(REFERENCE / "inputs/tripod_truth.png")[..., ::-1]
        gains = [0.7, 1, 0.55] if folder == "bayer_stack" else 1  # Its sensor's sensitivities.
        difference = result.transmission / gains - truth / np.iinfo(truth.dtype).max
        return -10 * np.log10(np.square(difference[16:-16, 16:-16]).mean())

    assert score(name) > score("tripod") - 3


@needs_reference
def test_a_real_linear_stack_is_read_as_it_is():
    assert "moved" not in FrameReader(Camera())(REFERENCE / "inputs/linear_stack").read_as
