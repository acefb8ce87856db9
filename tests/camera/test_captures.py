import pytest

from polrr import Camera
from polrr.camera.captures import find_captures


@pytest.mark.parametrize(
    ("files", "names"),
    [
        ("shot10.png shot2.png", "shot2 shot10"),
        ("a.png .DS_Store Thumbs.db ._a.png notes.txt __MACOSX/a.png .git/b.png", "a"),
        ("a.png a.bmp a_png.png", "a_bmp a_png_png a_png"),
        ("x/a.png y/a.png", "x/a y/a"),
        ("s1_0.png s1_45.png s1_90.png s2_0.png s2_45.png s2_90.png s2_135.png", "s1 s2"),
        (" ".join(f"{n:03}.png" for n in (0, 1, 45, 90, 135)), "000 001 045 090 135"),
        (" ".join(f"tilt{t}_{a}.png" for t in (0, 45) for a in (0, 45, 90)), "tilt0 tilt45"),
        ("door/0.png door/45.png door/90.png", "door/door"),
    ],
)
def test_names(tmp_path, files, names):
    for file in files.split():
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).touch()
    assert [capture.name for capture in find_captures(tmp_path, Camera())] == names.split()
