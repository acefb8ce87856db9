import csv
import json
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import av
import numpy as np
import pytest
import torch

import polrr
from polrr.camera.discovery import find_captures
from polrr.inference import folder
from polrr.models import Malus
from polrr.models.separator import Separator
from tests.camera.forms import angle_images, counts, mosaic_of
from tests.helpers import load_image, pairs, refusal, run, save, save_planes, snapshot, twelve_bits
from tests.inference.clips import as_array, view_at


def test_writes_linear_sixteen_bit_layers_that_equal_the_python_result(tmp_path, capsys):
    path = save_planes(tmp_path / "a.png", pairs(1)[0][0])
    run("predict", "input=a.png", "output=out", "device=cpu")
    assert (
        "Read a.png as 192x192 mono mosaic, 12 bits aligned high, linear."
        in capsys.readouterr().out
    )
    result = polrr.separate(path)
    for name in ("transmission", "reflection"):
        written = load_image(f"out/a_{name}.png") / 65535
        np.testing.assert_allclose(written, getattr(result, name), atol=1e-5)
    assert np.array_equal(load_image("out/view/a.png"), result.view())
    assert load_image("out/preview/a.png").dtype == np.uint8
    [row] = csv.DictReader(Path("out/results.csv").read_text().splitlines())
    assert (row["name"], row["read_as"]) == ("a", result.read_as)
    assert float(row["expected_error"]) == pytest.approx(result.expected_error, abs=1e-5)
    assert float(row["clipped"]) == pytest.approx(
        (load_image(path) > 0.98 * 65535).mean(), abs=1e-5
    )
    run("predict", "input=a.png", "output=half", "resolution=planes")
    assert load_image("half/a_transmission.png").shape == (96, 96)


def test_views_that_came_out_badly_are_named_with_the_cause(tmp_path, capsys):
    save(tmp_path / "in/good.png", as_array(view_at(0)))
    save(tmp_path / "in/burnt.png", as_array(view_at(0, exposure=(4, 4))))
    run("predict", "input=in", "output=out")
    warnings = capsys.readouterr().err
    assert re.search("burnt: .*clipped", warnings) and "good" not in warnings
    run("diagnose", "input=in/burnt.png")
    assert re.search("PROBLEM outlook.*shorten the exposure", capsys.readouterr().out)


def test_colour_comes_out_as_colour(tmp_path):
    for angle, image in angle_images(twelve_bits(pairs(1)[0][0])).items():
        save(tmp_path / f"in/x_{angle}.png", np.dstack([image * 4, image * 8, image * 16]))
    run("predict", "input=in", "output=out")
    blue, green, red = load_image("out/x_transmission.png").mean(axis=(0, 1))
    assert (blue / red, green / red) == pytest.approx((0.25, 0.5), abs=0.01)


def test_a_folder_carries_on_past_bad_files_and_never_overwrites(tmp_path):
    for name, planes in zip(("a.png", "a.tif", "sub/a.png"), pairs(3)[0], strict=True):
        save_planes(tmp_path / "in" / name, planes)
    for name in ("A bad one.png", "._a.png", ".DS_Store", "Thumbs.db"):
        Path("in", name).write_text("junk")
    arguments = "predict", "method=malus", "input=in", "output=in/out"
    message = refusal(*arguments)
    assert "1 of 4 captures failed" in message and "A bad one.png" in message
    written = {
        path.relative_to("in/out").as_posix() for path in Path("in/out").rglob("*_transmission.png")
    }
    assert written == {f"{name}_transmission.png" for name in ("a_png", "a_tif", "sub/a")}

    before = snapshot(tmp_path)
    assert "already exists" in refusal(*arguments)
    assert snapshot(tmp_path) == before


def test_a_later_run_adds_to_the_table_unless_it_is_someone_elses(tmp_path):
    for name in "abc":
        save(tmp_path / f"{name}.png", counts(mosaic_of()))
    for name in "ab":
        run("predict", "method=malus", f"input={name}.png", "output=out")
    assert [line[0] for line in Path("out/results.csv").read_text().splitlines()[1:]] == ["a", "b"]
    Path("out/results.csv").write_text("my,notes")
    assert "already exists" in refusal("predict", "method=malus", "input=c.png", "output=out")


def test_eval_scores_the_full_size_layers_as_it_scores_the_model(dataset):
    run("predict", f"input={dataset}/test/Mixed", "output=layers")
    run("eval", "predictions=layers", f"data.root={dataset}", "output=stored")
    run("eval", f"data.root={dataset}", "output=direct")
    stored, direct = (json.loads(Path(x, "metrics.json").read_text()) for x in ("stored", "direct"))
    assert stored["transmission"] == pytest.approx(direct["transmission"], abs=0.02)


def test_no_bad_file_ends_a_folder(tmp_path, capsys):
    save(tmp_path / "in/good.png", counts(mosaic_of()))
    Path("in/short.tif").write_bytes(b"II*\0\x08\0")
    np.save("in/words.npy", np.array([["a"] * 8] * 8))
    np.savez("in/bundle.npz", raw=np.ones((8, 8)))
    Path("in/renamed.npy").write_bytes(Path("in/bundle.npz").read_bytes())
    message = refusal("predict", "method=malus", "input=in", "output=out")
    assert "3 of 4 captures failed" in message and Path("out/good_transmission.png").exists()
    assert "bundle.npz: it is not in a format" in capsys.readouterr().out


def test_earlier_results_are_not_captures(tmp_path):
    save(tmp_path / "in/door/a_reflection.png", counts(mosaic_of()))
    run("predict", "method=malus", "input=in", "output=in/first")
    run("diagnose", "input=in", "output=in/checked")
    run("predict", "method=malus", "input=in", "output=in")
    run("predict", "method=malus", "input=in", "output=last")
    assert list(Path("last").rglob("*_transmission.png")) == [
        Path("last/door/a_reflection_transmission.png")
    ]


def test_a_frame_that_does_not_fit_in_memory_gets_a_message(tmp_path, monkeypatch):
    save(tmp_path / "a.png", counts(mosaic_of()))
    monkeypatch.setattr(Separator, "forward", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    assert "a.png does not fit in memory" in refusal("predict", "method=malus", "input=a.png")


def table(output="out"):
    with Path(output, "results.csv").open() as stream:
        return list(csv.DictReader(stream))


def save_views(names):
    for seed, name in enumerate(names):
        save(Path(f"in/{name}.png"), counts(mosaic_of(64, seed=seed)))


def fail_at(monkeypatch, name, error):
    write = folder.write_png

    def failing(path, image):
        if path.name == f"{name}_reflection.png":
            raise error
        write(path, image)

    monkeypatch.setattr(folder, "write_png", failing)


def test_a_mask_limits_what_is_removed_and_the_table_says_how_much():
    save(Path("a.png"), as_array(view_at(0)))
    mask = np.zeros((256, 256), np.uint8)
    mask[:, :128] = 255
    run("predict", "input=a.png", f"mask={save(Path('mask.png'), mask)}", "output=out")
    reflection = load_image("out/a_reflection.png")
    assert reflection[:, :120].mean() > 1000 and not reflection[:, 128:].any()
    share = reflection.sum() / load_image("a.png").sum()
    assert float(table()[0]["removed"]) == pytest.approx(share, abs=0.02)
    save(Path("mask.png"), mask[:100])
    assert "the mask is 256x100" in refusal("predict", "input=a.png", "mask=mask.png")


def test_a_table_without_the_removed_column_keeps_its_rows():
    save_views("a")
    Path("out").mkdir()
    Path("out/results.csv").write_text("name,read_as,clipped,expected_error,advice\nz,x,0.1,,y\n")
    run("predict", "method=malus", "input=in", "output=out")
    old, new = table()
    assert list(old.values()) == ["z", "x", "0.1", "", "y", ""] and float(new["removed"]) > 0


def test_two_runs_into_one_folder_lose_nothing():
    save_views("abcdef")
    captures = find_captures(Path("in"), polrr.Camera())

    def predict(chosen):
        try:
            folder.FolderRun(polrr.Stream(model=Malus()), Path("out")).run(chosen)
        except polrr.UserError as error:
            return str(error)

    with ThreadPoolExecutor(3) as pool:
        refused = list(filter(None, pool.map(predict, [captures[:3], captures[3:], captures[3:]])))
    assert len(refused) == 1 and "already exists" in refused[0]
    assert sorted(row["name"] for row in table()) == list("abcdef")


def test_the_same_command_finishes_an_interrupted_job_and_no_other_does(monkeypatch):
    for time in range(5):
        save(Path(f"in/f{time}.png"), as_array(view_at(time, side=32, speed=1)))
    run("predict", "input=in", "output=whole")
    with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, SystemExit)):
        fail_at(patch, "f3", KeyboardInterrupt)
        run("predict", "input=in", "output=out")
    assert table() == table("whole")[:3]
    written = Path("out/f0_transmission.png").stat().st_mtime_ns
    assert "already exists" in refusal("predict", "input=in", "output=out", "method=malus")
    run("predict", f"input={save(Path('other.png'), counts(mosaic_of(64)))}", "output=out")
    run("predict", "input=in", "output=out")
    assert [row for row in table() if row["name"] != "other"] == table("whole")
    assert Path("out/f0_transmission.png").stat().st_mtime_ns == written
    for file in Path("whole").glob("*.png"):
        assert Path("out", file.name).read_bytes() == file.read_bytes()
    with av.open("out/preview/f.mp4") as film:
        assert film.streams.video[0].frames == 5


def test_a_long_name_or_an_unexpected_exception_ends_no_folder(monkeypatch):
    save_views(["a", "m" * 235, "n" * 239, "odd", "z"])
    fail_at(monkeypatch, "odd", ZeroDivisionError("surprise"))
    message = refusal("predict", "method=malus", "input=in", "output=out")
    assert "2 of 5 captures failed" in message and "surprise" in message
    assert [row["name"] for row in table()] == ["a", "m" * 235, "z"]
    assert not list(Path("out").glob("nn*"))


def test_a_files_layers_do_not_depend_on_the_numbered_files_before_it():
    for time in range(3):
        save(Path(f"in/f{time}.png"), as_array(view_at(time, side=32, speed=1)))
    run("predict", "input=in", "output=all")
    run("predict", "input=in/f2.png", "output=one")
    among, alone = (load_image(f"{x}/f2_transmission.png").astype(int) for x in ("all", "one"))
    # A folder gives the model fewer threads, which may round a 16-bit code the other way.
    assert np.abs(among - alone).max() <= 1
