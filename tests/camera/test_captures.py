import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import polrr
from polrr import Camera, UserError
from polrr.camera.discovery import find_captures, scan
from polrr.camera.reader import Reader
from tests.camera.forms import behind, counts, in_colour, mosaic_of
from tests.helpers import save

FOUR = (0, 45, 90, 135)


def save_stack(folder, names, angles=FOUR, seed=0):
    images = counts(behind(angles, 96, seed))
    return [save(folder / name, image) for name, image in zip(names, images, strict=True)]


def assert_shows(planes, seed=0):
    np.testing.assert_allclose(planes[0], behind(FOUR, 96, seed), atol=0.03)


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ("shot10.png shot2.png", "shot2 shot10"),
        ("a.png .DS_Store Thumbs.db ._a.png notes.txt __MACOSX/a.png .git/b.png", "a"),
        ("a.png a.bmp a_png.png", "a_bmp a_png a_png_png"),
        ("x/a.png y/a.png", "x/a y/a"),
        ("s1_0.png s1_45.png s1_90.png s2_0.png s2_45.png s2_90.png s2_135.png", "s1 s2"),
        (" ".join(f"tilt{t}_{a}.png" for t in (0, 45) for a in (0, 45, 90)), "tilt0 tilt45"),
        ("door/0.png door/45.png door/90.png", "door/door"),
        ("pol0/a.png pol45/a.png pol90/a.png", "a"),
        (" ".join(f"{kind}_{a}/a.png" for kind in ("gt", "in") for a in FOUR), "gt/a in/a"),
    ],
)
def test_names(tmp_path, files, names):
    for file in files.split():
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    assert sorted(each.name for each in find_captures(tmp_path, Camera())) == sorted(names.split())


SCHEMES = [
    *("{view}_{angle}.png", "{view}{angle}deg.bmp", "{angle}_{view}.tif", "{view}/{angle}.png"),
    *("{angle}/{view}.png", "I{angle}/{view}.png", "gt_{angle}/{view}.png"),
    *("pol{angle}/{view}_{angle}.png", "{view}/img{count}_{angle}deg.png"),
    *("{view}_{angle:03}.png", "2024/{view} {angle}.png"),
]
ANGLE_SETS = st.one_of(
    st.sampled_from(
        [FOUR, (0, 45, 90), (0, 60, 120), (-45, 0, 45, 90), (*FOUR, 180), (180, 225, 270, 315)]
    ),
    st.sampled_from([(0, 22.5, 45, 67.5, 90), tuple(range(0, 360, 30)), tuple(range(-90, 90, 20))]),
    st.integers(2, 80).map(lambda start: (start, start + 45, start + 90)),
)
STRAYS = st.sets(st.sampled_from(["mosaic", "numbered mosaic", "derived", "broken", "text"]))


@given(st.sampled_from(SCHEMES), ANGLE_SETS, st.integers(1, 2), STRAYS)
def test_angle_images_are_grouped_whatever_their_names(scheme, angles, views, strays):
    with tempfile.TemporaryDirectory(dir=".") as name:
        root = Path(name)
        stacks = {}
        for seed, view in enumerate(["door", "shop"][:views]):
            names = [scheme.format(view=view, angle=a, count=n) for n, a in enumerate(angles, 1)]
            stacks[tuple(save_stack(root, names, angles, seed))] = seed
        alone = set()
        if "mosaic" in strays:
            alone.add(save(root / "other_45.png", counts(mosaic_of(96))))
        if "numbered mosaic" in strays:
            stray = scheme.format(view="door", angle=173, count=99)
            alone.add(save(root / stray, counts(mosaic_of(96))))
        if "broken" in strays:
            alone.add(root / "broken_90.png")
            (root / "broken_90.png").write_text("junk")
        if "text" in strays:
            (root / "door_0.txt").write_text("notes")
        derived = set()
        if "derived" in strays and scheme == SCHEMES[0]:
            derived.add(
                save(root / "door_rgb.png", counts(behind(FOUR[:3], 96).transpose(1, 2, 0)))
            )

        captures, unused = scan(root, Camera())
        assert {each.files for each in captures} == {*stacks, *((file,) for file in alone)}
        assert set(unused) == derived
        for capture in captures:
            if capture.angles:
                assert capture.angles == angles
                planes = Reader(captures, Camera()).read(capture).frames().samples[0]
                assert_shows(planes, stacks[capture.files])
                [from_one_file] = find_captures(capture.files[1], Camera())
                assert from_one_file.files == capture.files


@pytest.mark.parametrize(
    "names",
    [
        "t_0 t_60 t_120",
        "14-03-00 14-03-45",
        "000 001 045 090 135",
        "0/a 45/a 90/a 135/a",
        "img1_0deg img2_45deg img3_90deg",
    ],
)
def test_mosaics_are_never_merged(tmp_path, names):
    for name in names.split():
        save(tmp_path / f"{name}.png", counts(mosaic_of(64)))
    assert [each.name for each in find_captures(tmp_path, Camera())] == names.split()


@pytest.mark.parametrize(
    ("names", "angles"),
    [
        ("s-0 s-45 s-90 s-135", FOUR),
        ("pol-45 pol0 pol+45 pol90", (-45, 0, 45, 90)),
        ("s_m45 s_0 s_45 s_90", (-45, 0, 45, 90)),
    ],
)
def test_a_hyphen_is_a_separator_or_a_sign(tmp_path, names, angles):
    save_stack(tmp_path, [f"{name}.png" for name in names.split()], angles)
    assert_shows(polrr.read(tmp_path))


def test_two_angles_are_too_few(tmp_path):
    save_stack(tmp_path, ["x_0.png", "x_90.png"], (0, 90))
    two = counts(behind((0, 90)))
    for attempt in (
        lambda: polrr.read(tmp_path),
        lambda: polrr.read(tmp_path, Camera(angles=(0, 45, 90))),
        lambda: Camera(angles=(0, 90)),
        lambda: polrr.separate(list(two)),
    ):
        with pytest.raises(UserError, match="add a third halfway between"):
            attempt()


@pytest.mark.parametrize("camera", [Camera(), Camera(angles=FOUR)])
def test_one_image_in_each_angles_folder_is_one_view(tmp_path, camera):
    names = ["Shots0/north.png", "Shots45/east.png", "Shots90/IMG_7.png", "Shots135/a.png"]
    files = save_stack(tmp_path, names)
    assert [each.name for each in find_captures(tmp_path, camera)] == ["Shots"]
    assert_shows(polrr.read(files[2], camera))


@pytest.mark.parametrize("level", [4, 10, 30, 300])
@pytest.mark.parametrize("gains", [[[0.6, 1], [1, 0.4]], [[1, 0.7], [0.7, 0.4]]])
def test_dark_bayer_images_are_the_stack_that_their_names_say(tmp_path, level, gains):
    rng = np.random.default_rng(0)
    for angle, image in zip(FOUR, behind(FOUR), strict=True):
        values = rng.poisson(3 * level * image * np.tile(gains, (64, 64)))
        values.astype("<u2").tofile(tmp_path / f"x_{angle}.raw")
    [capture] = find_captures(tmp_path, Camera(bayer="RGGB", width=128, height=128))
    assert capture.angles == FOUR
    assert polrr.read(tmp_path, Camera(bayer="RGGB", width=128, height=128)).shape[:2] == (3, 4)


def test_colour_mosaics_with_angles_for_names_are_not_merged(tmp_path):
    for angle in FOUR:
        save(tmp_path / f"tilt_{angle}.png", counts(in_colour(mosaic_of())))
    assert len(find_captures(tmp_path, Camera(bayer="RGGB"))) == 4


def test_the_setting_gives_angles_that_names_do_not(tmp_path):
    angles = (90, 10, 130)
    for seed, view in enumerate(("door", "s1")):
        save_stack(tmp_path, [f"{view}_{letter}.png" for letter in "abc"], angles, seed)
    with pytest.raises(UserError, match=r"no polarization pattern.*camera.angles"):
        polrr.read(tmp_path / "door_a.png")
    camera = Camera(angles=angles)
    assert [each.name for each in find_captures(tmp_path, camera)] == ["door", "s1"]
    assert_shows(polrr.read(tmp_path / "s1_b.png", camera), seed=1)
    (tmp_path / "s1_c.png").unlink()
    with pytest.raises(UserError, match="first of 5 images"):
        polrr.read(tmp_path / "door_a.png", camera)


def test_the_setting_does_not_merge_mosaics_either(tmp_path):
    for letter in "abcd":
        save(tmp_path / f"{letter}.png", counts(mosaic_of()))
    with pytest.raises(UserError, match="shows a mosaic pattern"):
        polrr.read(tmp_path, Camera(angles=FOUR))


def test_angle_images_from_a_bayer_sensor(tmp_path):
    filters = np.tile([[0.6, 1], [1, 0.4]], (48, 48))
    for angle, image in zip(FOUR, behind(FOUR, 96), strict=True):
        save(tmp_path / f"x_{angle}.png", counts(image * filters))
    with pytest.raises(UserError, match="imx250myr"):
        polrr.read(tmp_path)
    assert_shows(polrr.read(tmp_path, Camera(bayer="RGGB"))[1:2])
