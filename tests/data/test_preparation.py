import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import polrr
from polrr.data.prepare.regions import read_regions
from polrr.utils.errors import UserError
from tests.data.shooting import dropped, report, shoot_pairs, splits
from tests.helpers import (
    REFERENCE,
    TINY,
    load_image,
    needs_reference,
    pairs,
    refusal,
    run,
    save,
    save_planes,
    snapshot,
    weights_of,
    write_pairs,
)


@pytest.fixture
def sharp():
    return pairs(6, 160, defocused=0.0)


def test_writes_the_raw_difference_and_leaves_its_input_alone(sharp, tmp_path):
    before = snapshot(write_pairs(tmp_path / "in", *sharp))
    run("prepare", "input=in", "output=out")
    assert snapshot(tmp_path / "in") == before and not dropped()
    mixed, reflection = (
        load_image(f"in/{name}/p1.png").astype(int) for name in ("Mixed", "Reflection")
    )
    written = load_image(f"out/{splits()['p1']}/Transmission/p1.png")
    assert written.dtype == np.uint16
    assert np.array_equal(written, np.maximum(mixed - reflection, 0))


@pytest.mark.parametrize("missed", [2, 3, 11])
def test_a_missed_shot_does_not_shift_later_pairs(sharp, tmp_path, missed):
    for index, planes in enumerate(torch.stack(sharp, dim=1).flatten(0, 1)):
        if index != missed:
            save_planes(tmp_path / f"in/shot{index}.png", planes)
    run("prepare", "input=in", "output=out")
    assert dropped() == {f"shot{missed ^ 1}": "unpaired"}
    assert len(report()) == 6


def test_bad_files_are_dropped_and_keep_overrules_a_check(sharp, tmp_path):
    mixed, reflection = sharp
    write_pairs(tmp_path / "in", mixed, reflection)
    save_planes(tmp_path / "in/Reflection/p2.png", reflection[1] * 0.7)
    Path("in/Mixed/p3.png").write_text("not an image")
    Path("in/Mixed/p4.png").unlink()
    run("prepare", "input=in", "output=out", "keep=[p2]")
    assert dropped() == {"p3": "unreadable", "p4": "unpaired"}
    assert list(Path("out").glob("*/Mixed/p2.png"))
    run("prepare", "input=in", "output=out")
    assert report()["p2"]["result"] == "kept" and report()["p2"]["fault"] == "exposure"
    run("prepare", "input=in", "output=out", "keep=[]")
    assert dropped()["p2"] == "exposure" and not list(Path("out").glob("*/*/p2.png"))
    assert "no such pair: p9" in refusal("prepare", "input=in", "output=out", "keep=p9")


def test_old_scenes_keep_their_split_and_a_subfolder_shares_one():
    def shoot(places):
        for place in places:
            shoot_pairs(f"in/place {place}", [2 * ord(place), 2 * ord(place) + 1])

    shares = "val=0.3", "test=0.3"
    shoot("abcde")
    run("prepare", "input=in", "output=out", *shares)
    before = splits()
    assert len(set(before.values())) > 1
    assert all(before[f"place {x}/p1"] == before[f"place {x}/p2"] for x in "abcde")
    shoot("fgh")
    run("prepare", "input=in", "output=out", "seed=5", *shares)
    assert before.items() <= splits().items()
    assert len(list(Path("out").glob("*/Mixed/*/*.png"))) == 16


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_regions_are_cut_on_whole_tiles(sharp, tmp_path, encoding):
    save_planes(tmp_path / "in/Mixed/007.png", sharp[0][0])
    save_planes(tmp_path / "in/Reflection/007.png", sharp[1][0])
    Path("r.yaml").write_bytes("007: [11, 20, 250, 200]\r\n".encode(encoding))
    run("prepare", "input=in", "output=out", "regions=r.yaml")
    [written] = Path("out").glob("*/Mixed/007.png")
    assert torch.equal(polrr.read(written), polrr.read("in/Mixed/007.png")[..., 10:110, 6:130])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: [0, 0, 9, 9]\na: [1, 1, 9, 9]", "line 2 gives a a second region"),
        ("a: [0, 0, 9]", "line 1: write a: "),
        ("a: [0, 0, 9, 9.5]", "whole pixels"),
        ("a: 1234", "whole pixels"),
        ("- a", "one line for each scene"),
        ("a: [0, 0", "not valid YAML"),
    ],
)
def test_unclear_regions_are_refused(tmp_path, text, cause):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(UserError, match=cause):
        read_regions(tmp_path / "r.yaml")


def test_refuses_to_write_among_other_files(sharp, tmp_path):
    write_pairs(tmp_path / "in", *sharp)
    save(tmp_path / "mine/a.png", np.zeros((4, 4), np.uint8))
    assert "overlaps" in refusal("prepare", "input=in", "output=in/out")
    assert "not empty" in refusal("prepare", "input=in", "output=mine")


@needs_reference
def test_real_scene_mixtures_with_four_planted_faults(tmp_path):
    source = REFERENCE / "mixtures/test"
    run("prepare", f"input={source}", "output=clean")
    assert [row["result"] for row in report("clean").values()] == ["kept"] * 24

    for file in source.glob("*/*.png"):
        save(tmp_path / "in" / file.relative_to(source), load_image(file))
    shutil.copy(source / "Mixed/003.png", "in/Reflection/003.png")
    shutil.copy(source / "Reflection/003.png", "in/Mixed/003.png")
    save(
        tmp_path / "in/Reflection/008.png", np.roll(load_image(source / "Reflection/008.png"), 4, 1)
    )
    save(
        tmp_path / "in/Reflection/013.png",
        (load_image(source / "Reflection/013.png") * 1.25).clip(0, 65535).astype("u2"),
    )
    shutil.copy(source / "Reflection/002.png", "in/Reflection/019.png")
    run("prepare", "input=in", "output=out")
    assert dropped() == {"003": "swapped", "008": "moved", "013": "exposure", "019": "unrelated"}


def test_train_runs_on_the_result(sharp, tmp_path):
    write_pairs(tmp_path / "in", *sharp)
    run("prepare", "input=in", "output=out")
    run("train", *TINY, "data.root=out", "output=run")
    assert weights_of("run", "best.pt")
