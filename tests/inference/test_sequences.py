import csv
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile

import polrr
from polrr import Camera, UserError
from polrr.camera.formats import decode, read_headers
from tests.helpers import load_image, refusal, run, save
from tests.inference.clips import as_array, view_at


@pytest.fixture(scope="module")
def frames():
    return np.stack([as_array(view_at(time, side=32, speed=1)) for time in range(5)])


def record(path, frames, codec="ffv1", stored="gray16le", given="gray16le", **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 10, options)
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = *frames[0].shape, stored
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format=given)))
        container.mux(stream.encode())
    return path


def played(path):
    with av.open(path) as container:
        pictures = [each.to_ndarray(format="gray") for each in container.decode(video=0)]
        return np.stack(pictures), container.streams.video[0].average_rate


def test_every_kind_of_sequence_gives_the_same_frames_and_a_video(frames, tmp_path):
    Path("in").mkdir()
    record(tmp_path / "in/video.mkv", frames)
    np.save("in/array.npy", frames)
    tifffile.imwrite("in/pages.tif", frames)
    for index, frame in enumerate(frames):
        save(tmp_path / f"in/numbered_{index + 8}.png", frame)
    run("predict", "input=in", "output=out")
    last = load_image("out/video_page5_transmission.png")
    assert abs(load_image("out/numbered_12_transmission.png") / 65535 - last / 65535).mean() < 0.01
    for name, rate in {"video": 10, "array": 24, "pages": 24}.items():
        assert np.array_equal(load_image(f"out/{name}_page5_transmission.png"), last)
        assert played(f"out/preview/{name}.mp4")[1] == rate
    film, _ = played("out/preview/numbered.mp4")
    assert film.shape == (5, 64, 128)
    assert abs(film[4, :, 64:] - load_image("out/view/numbered_12.png").astype(int)).mean() < 8
    assert len(list(csv.DictReader(Path("out/results.csv").read_text().splitlines()))) == 20
    assert "Skipped" not in refusal("predict", "input=in", "output=out")
    assert "earlier command" in refusal("predict", "input=out", "output=again")


def test_the_exposure_of_a_series_follows_slowly_and_numbered_stills_have_their_own(
    frames, tmp_path
):
    for index, gain in enumerate((2, 2, 4)):
        save(tmp_path / f"in/fade{index}.png", frames[0] // gain // 16 * 16)
        save(
            tmp_path / f"in/still{index}.png",
            as_array(view_at(0, index, side=32)) // gain // 16 * 16,
        )
    run("predict", "input=in", "output=out")
    fade, still = (load_image(f"out/view/{name}2.png") for name in ("fade", "still"))
    assert fade.mean() < 0.95 * polrr.separate("in/fade2.png").view().mean()
    assert np.array_equal(still, polrr.separate("in/still2.png").view())
    assert [path.name for path in Path("out").rglob("*.mp4")] == ["fade.mp4"]


@pytest.mark.parametrize(
    ("name", "codec", "stored"),
    [
        ("a.mkv", "ffv1", "gray"),
        ("a.avi", "ffv1", "gray"),
        ("a.avi", "rawvideo", "gray"),
        ("a.mov", "png", "rgb24"),
    ],
)
def test_frames_of_a_video_can_be_read_in_any_order(tmp_path, name, codec, stored):
    rng = np.random.default_rng(0)
    frames = rng.integers(0, 256, (40, 10, 14), np.uint8)
    path = record(tmp_path / name, frames, codec, stored, "gray", g="6")
    for index in [*rng.integers(40, size=30), *range(40)]:
        assert np.array_equal(np.atleast_3d(decode(path, Camera(), index))[..., 0], frames[index])


@pytest.mark.parametrize(
    ("name", "codec", "stored", "cause"),
    [
        ("a.mp4", "h264", "yuv420p", "lossy compression"),
        ("a.avi", "mjpeg", "yuvj420p", "lossy compression"),
        ("a.mkv", "ffv1", "yuv420p", "rescaled"),
    ],
)
def test_video_that_has_lost_the_values_is_refused(frames, tmp_path, name, codec, stored, cause):
    record(tmp_path / name, frames, codec, stored)
    assert cause in refusal("predict", f"input={name}")


def test_a_file_that_is_no_video():
    Path("a.mkv").write_text("junk")
    assert "a.mkv cannot be read" in refusal("predict", "input=a.mkv")


def test_a_video_of_changing_views_gets_its_preview(tmp_path):
    record(tmp_path / "a.mkv", [as_array(view_at(0, seed, side=32)) for seed in range(4)])
    run("predict", "input=a.mkv", "output=out", "method=malus")
    assert len(played("out/preview/a.mp4")[0]) == 4


DAMAGE = {
    "cut short": lambda x, at: x[:at],
    "zeroed": lambda x, at: x[:at] + bytes(12_000) + x[at + 12_000 :],
    "shortened": lambda x, at: x[:at] + x[at + 12_000 :],
    "a few bytes": lambda x, at: x[:at] + bytes(20) + x[at + 20 :],
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mkv", "ffv1", {"level": "3", "g": "1"}),
        ("a.mkv", "ffv1", {"level": "3", "g": "6"}),
        ("a.avi", "ffv1", {"level": "3"}),
        ("a.mkv", "ffv1", {}),
        ("a.avi", "rawvideo", {}),
    ],
)
def test_a_damaged_video_says_so_and_misnumbers_no_frame(tmp_path, name, codec, options, damage):
    if damage == "a few bytes" and not options:
        pytest.skip("it has no checksums")
    frames = np.random.default_rng(0).integers(0, 256, (30, 64, 64), np.uint8)
    path = record(tmp_path / name, frames, codec, "gray", "gray", **options)
    content = path.read_bytes()
    path.write_bytes(DAMAGE[damage](content, len(content) // 3 + 2000))
    read, failed = [], []
    for index in range(len(read_headers(path, Camera()))):
        try:
            assert np.array_equal(decode(path, Camera(), index), frames[index])
            read.append(index)
        except UserError as error:
            failed.append(str(error))
    assert read[:8] == list(range(8)) and failed and all("damaged" in each for each in failed)
    assert 29 in read or damage == "cut short" or name == "a.avi"


@pytest.mark.parametrize("name", ["a.mkv", "a.avi"])
@pytest.mark.parametrize("times", [(0, 1, 2, 3, 4), (0, 2, 4, 6, 8)])
def test_a_whole_video_has_just_its_frames(name, times):
    with av.open(name, "w") as container:
        stream = container.add_stream("ffv1", Fraction(30000, 1001))
        stream.cctx.height, stream.cctx.width, stream.cctx.pix_fmt = 16, 16, "gray"
        for time in times:
            frame = av.VideoFrame.from_ndarray(np.full((16, 16), time, np.uint8), format="gray")
            frame.pts = time
            container.mux(stream.encode(frame))
    pages = range(len(read_headers(Path(name), Camera())))
    assert tuple(decode(Path(name), Camera(), page)[0, 0] for page in pages) == times
