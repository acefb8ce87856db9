"""Running `prepare` again, and on other inputs, loses and doubles nothing."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import polrr
from polrr import Camera
from polrr.data.polarrr import PolarRR
from polrr.data.prepare.splits import Splits
from polrr.data.triples import SPLITS
from tests.camera.forms import angle_images, counts, in_colour
from tests.data.shooting import dropped, report, shoot_pairs, shot_pair, splits
from tests.helpers import load_image, refusal, run, save


def prepare(source="in", *arguments):
    run("prepare", f"input={source}", "output=out", *arguments)
    on_disk = {
        (file.parts[1], Path(*file.parts[3:]).with_suffix("").as_posix())
        for file in Path("out").glob("*/Mixed/**/*.png")
    }
    listed = {(row["split"], name) for name, row in report().items() if row["result"] == "kept"}
    return on_disk, listed


def images():
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in Path("out").rglob("*.png")
    }


def move_into(place, names):
    for name in names:
        for layer in ("Mixed", "Reflection"):
            os.renames(f"in/{layer}/{name}.png", f"in/{place}/{layer}/{name}.png")


def test_a_second_day_with_the_same_names_replaces_nothing():
    shoot_pairs("day1", range(3))
    shoot_pairs("day2", range(3, 6))
    prepare("day1")
    first = images()
    on_disk, listed = prepare("day2")
    assert first.items() <= images().items() and on_disk == listed and len(listed) == 6
    both = images()
    assert prepare("day1") == prepare("day2") == (on_disk, listed) and images() == both


def test_moved_and_copied_shots_stand_once():
    shoot_pairs("in", range(4))
    before, files = prepare(), images()
    move_into("door", ["p1", "p2"])
    for layer in ("Mixed", "Reflection"):
        save(Path(f"in/copy/{layer}/x.tif"), load_image(f"in/{layer}/p3.png") // 16)
    assert prepare() == before and images() == files
    assert list(dropped().values()) == ["duplicate"]


def test_scenes_that_share_a_reflection_share_a_split():
    shoot_pairs("in", range(4))
    _, reflection = shot_pair(0)
    for number in range(5, 9):
        other = np.subtract(*shot_pair(number))
        save(Path(f"in/Mixed/p{number}.png"), counts(other + reflection, 4095) * 16)
        shutil.copy("in/Reflection/p1.png", f"in/Reflection/p{number}.png")
    prepare("in", "val=0.33", "test=0.33")
    assert len({splits()[f"p{number}"] for number in (1, 5, 6, 7, 8)}) == 1 and not dropped()


def test_a_bad_new_reflection_leaves_the_scene_as_it_was():
    shoot_pairs("in", range(3))
    before, files = prepare(), images()
    shutil.copy("in/Reflection/p2.png", "in/Reflection/p1.png")
    assert prepare() == before and images() == files and len(dropped()) == 1


def test_regions_and_the_camera_are_remembered():
    shoot_pairs("in", range(3), lambda light: counts(light, 1023))
    Path("r.yaml").write_text("p1: [0, 0, 96, 64]")
    prepare("in", "regions=r.yaml", "camera.bit_depth=10")
    files = images()
    prepare()
    assert images() == files
    Path("r.yaml").write_text("p1: null")
    prepare("in", "regions=r.yaml")
    [written] = Path("out").glob("*/Mixed/p1.png")
    np.testing.assert_allclose(load_image(written) / 65535, shot_pair(0)[0], atol=2e-3)


def test_other_shares_are_announced_and_then_remembered(capsys):
    shoot_pairs("in", range(3))
    before, _ = prepare()
    assert "warning" not in capsys.readouterr().err
    prepare("in", "val=0", "test=1")
    assert "val=0.0 test=1.0 will apply to new scenes only" in capsys.readouterr().err
    shoot_pairs("more", range(3, 6))
    assert {split for split, _ in prepare("more")[0] - before} == {"test"}


def test_every_file_of_mixed_layouts_is_used_or_listed():
    shoot_pairs("in/door", range(2))
    shoot_pairs("in/town/shop", [2])
    for number, light in enumerate([*shot_pair(3), *shot_pair(4)]):
        save(Path(f"in/{'bus/' * (number // 2)}s{number}.png"), counts(light, 4095) * 16)
    save(Path("in/door/Transmission/p1.png"), counts(shot_pair(0)[0]))
    save(Path("in/lone/Mixed/p1.png"), counts(shot_pair(9)[0]))
    Path("in/notes.txt").touch()
    Path("in/bus/s4.npz").touch()
    on_disk, listed = prepare()
    assert on_disk == listed and len(listed) == 5
    mentioned = {Path(file) for row in report().values() for file in row["files"].split(" + ")}
    assert mentioned == {file for file in Path("in").rglob("*") if file.is_file()}


@given(
    st.lists(st.integers(1, 4), min_size=1), st.integers(0, 999), st.sampled_from([0, 0.1, 0.45])
)
def test_no_split_that_was_asked_for_is_empty(batches, seed, share):
    shares, chosen = Splits(share, 0.125, seed), {}
    for count in batches:
        names = [f"p{len(chosen) + index}" for index in range(count)]
        chosen |= shares.assign(names, set(chosen.values()))
    assert set(chosen.values()) <= set(shares.wanted) and "train" in chosen.values()
    assert len(set(chosen.values())) == min(len(chosen), len(shares.wanted))


def test_what_prepare_writes_reads_back_with_no_settings_and_the_sensors_geometry():
    def store(light):
        return counts(in_colour(light[:, ::-1]) ** (1 / 2.2), 1023)

    shoot_pairs("in", [0], store)
    camera = Camera((45, 90, 0, 135), "BGGR", bit_depth=10, gamma=2.2)
    settings = "layout=[45,90,0,135]", "bayer=BGGR", "bit_depth=10", "gamma=2.2"
    prepare("in", *(f"camera.{each}" for each in settings))
    for layer, light in zip(("Mixed", "Reflection"), shot_pair(1), strict=True):
        for angle, image in angle_images(counts(light)).items():
            save(Path(f"stacks/{layer}/q_{angle}.png"), image)
    prepare("stacks", "camera=imx250mzr", "val=0", "test=0")
    for reading_with in (Camera(), camera):
        colour, stack = (each.mixed for each in PolarRR(Path("out"), "train", reading_with))
        assert [colour.form, stack.form] == [(1, camera.layout, "BGGR"), (1, None, None)]
        expected = polrr.read("in/Mixed/p1.png", camera)
        torch.testing.assert_close(colour.planes()[0], expected, atol=1e-5, rtol=0)


def test_an_odd_pair_changes_no_stored_scene():
    shoot_pairs("in", range(3), lambda light: counts(light, 4095))
    prepare()
    files = images()
    for seed, white in {4: 65535, 5: 4095}.items():
        for layer, light in zip(("Mixed", "Reflection"), shot_pair(seed), strict=True):
            save(Path(f"in/{layer}/odd{seed}.png"), counts(light, white) * (65535 // white))
    for file in Path("in").glob("*/p*.png"):
        file.touch()
    assert len(prepare()[1]) == 5 and files.items() <= images().items()


@pytest.fixture(params=[1, 2])
def earlier(request):
    """The archive holds shots, and what each release made of them with p2 cut to a region."""
    shutil.unpack_archive(Path(__file__).with_name("prepared_earlier.zip"))
    os.rename(f"format_{request.param}", "out")
    return request.param


def examples():
    datasets = {x: PolarRR(Path("out"), x, Camera()) for x in SPLITS if Path("out", x).is_dir()}
    return {each.name: (split, each) for split in datasets for each in datasets[split]}


def test_an_earlier_dataset_opens_whole_and_is_added_to_with_no_image_changed(earlier):
    files, before = images(), examples()
    assert sorted(before) == ["p1", "p2", "p3", "q"] and before["p2"][1].mixed.size == (20, 18)
    torch.testing.assert_close(
        before["p1"][1].mixed.samples[0], polrr.read("in/Mixed/p1.png"), atol=1e-3, rtol=0
    )
    shoot_pairs("more", [7])
    prepare("more")
    move_into("door", ["p1"])
    for arguments in (["regions=regions.yaml"], []):
        prepare("in", *arguments)
        assert files.items() <= images().items() and len(examples()) == 5 and not dropped()
    assert all(examples()[name][0] == split for name, (split, _) in before.items())


def test_an_earlier_crop_stays_in_one_split_if_its_region_is_not_given_again(earlier):
    files = images()
    prepare("in", "val=0", "test=0" if splits()["p2"] == "test" else "test=1")
    assert len({split for name, split in splits().items() if name.startswith("p2")}) == 1
    assert files.items() <= images().items()


def test_an_earlier_scene_is_written_again_for_other_settings(earlier):
    before = examples()["p1"][1].mixed.samples
    prepare("in", "regions=regions.yaml", "camera.white_level=8190")
    torch.testing.assert_close(examples()["p1"][1].mixed.samples, before / 2, atol=1e-3, rtol=0)


def test_the_moves_that_format_2_left_pending_are_made():
    shutil.unpack_archive(Path(__file__).with_name("prepared_earlier.zip"))
    os.rename("format_2", "out")
    record = json.loads(Path("out/prepared.json").read_text())
    target = record["scenes"]["p1"]["files"][0]
    os.renames(f"out/{target}", "out/.incoming/0/Mixed/scene.png")
    record["pending"] = {"moves": {".incoming/0/Mixed/scene.png": target}, "stale": []}
    Path("out/prepared.json").write_text(json.dumps(record))
    shoot_pairs("more", [7])
    prepare("more")
    assert len(examples()) == 5


def test_a_run_that_dies_while_saving_is_completed_by_the_next(monkeypatch):
    shoot_pairs("in", range(3))
    move = Path.replace
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Path, "replace", lambda a, b: 1 / 0 if b.name == "p2.png" else move(a, b))
        prepare()
    shoot_pairs("more", [3])
    on_disk, listed = prepare("more")
    assert on_disk == listed and len(listed) == 4 and len(images()) == 12


def test_a_record_cannot_reach_outside_its_folder():
    shoot_pairs("in", [0])
    prepare()
    record = json.loads(Path("out/prepared.json").read_text())
    record["pending"] = {"moves": {}, "stale": ["../in/Mixed/p1.png"]}
    Path("out/prepared.json").write_text(json.dumps(record))
    assert "outside its folder" in refusal("prepare", "input=in", "output=out")
    assert Path("in/Mixed/p1.png").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_latin_1_name():
    shoot_pairs("in", [0])
    name = os.fsdecode(b"caf\xe9")
    for layer in ("Mixed", "Reflection"):
        os.rename(f"in/{layer}/p1.png", f"in/{layer}/{name}.png")
    assert prepare()[0] == prepare()[0] == {("train", name)}
    run("eval", "method=malus", "data.root=out", "split=train", "output=scored")
