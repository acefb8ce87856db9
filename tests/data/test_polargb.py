import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import polrr
from polrr import UserError
from polrr.camera import Camera
from polrr.data import PolaRGB
from tests.helpers import TINY, load_image, refusal, run, save, weights_of, write_polargb


def test_a_view_has_its_own_angles_and_its_scenes_truth(polargb):
    dataset = PolaRGB(polargb, "test", Camera())
    assert dataset.names == ["1/000", "1/001", "1/002", "07/000"]
    example = dataset[1].check()
    for layer, file in [
        (example.mixed.samples[0, :, 3], "input/1/001_135.png"),
        (example.transmission, "gt/1/0042_rgb.png"),
    ]:
        stored = load_image(polargb / "test" / file)[..., ::-1].transpose(2, 0, 1)
        np.testing.assert_allclose(255 * layer, stored, atol=1e-4)
    assert list(example.layers()) == ["mixed", "transmission"]


@pytest.mark.parametrize(("share", "held_out"), [(0, 0), (0.05, 1), (0.5, 2), (0.99, 2)])
def test_validation_takes_whole_scenes(polargb, share, held_out):
    train, val = (PolaRGB(polargb, split, Camera(), share) for split in ("train", "val"))
    scenes = [{name.split("/")[1] for name in each.names} for each in (train, val)]
    assert not scenes[0] & scenes[1] and len(scenes[1]) == held_out
    assert len({*train.names, *val.names}) == 8
    assert len(PolaRGB(polargb, "val", Camera(), share, val_views=1)) == held_out


def test_files_that_an_archive_or_a_download_leaves_are_ignored(polargb):
    root = Path(shutil.copytree(polargb, "copy"))
    for stray in ("input/1/._000_000.png", "gt/1/._0042_rgb.png", "input/.DS_Store"):
        (root / "test" / stray).write_bytes(b"not an image")
    copy, original = (PolaRGB(each, "test", Camera()) for each in (root, polargb))
    assert copy.names == original.names
    assert torch.equal(copy[0].transmission, original[0].transmission)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda test: (test / "input/1/001_045.png").unlink(), "001_045.png is missing"),
        (lambda test: (test / "input/1/001_000.png").unlink(), "001_000.png is missing"),
        (lambda test: shutil.rmtree(test / "gt/07"), "has no ID_rgb.png"),
        (lambda test: save(test / "gt/1/0042_rgb.png", np.zeros((9, 8), "u1")), "png is 8x9, but"),
        (shutil.rmtree, "has no test/input/"),
    ],
)
def test_a_damaged_copy_is_refused(polargb, damage, message):
    damage(Path(shutil.copytree(polargb, "copy"), "test"))
    assert message in refusal("eval", "method=identity", "dataset=polargb", "data.root=copy")


def test_settings_that_do_not_fit_are_refused(polargb):
    line = "eval", "method=identity", f"data.root={polargb}"
    assert "dataset=polargb" in refusal(*line)
    assert "stored values" in refusal(*line, "dataset=polargb", "camera.gamma=2.2")


def test_trains_with_no_cache_and_is_scored_as_it_was_read(polargb):
    run("train", *TINY, "dataset=polargb", f"data.root={polargb}", "augment.remix=0", "output=run")
    assert not Path("data").exists()
    run("eval", "checkpoint=run", "output=scores")
    metrics = json.loads(Path("scores/metrics.json").read_text())
    assert (metrics["count"], metrics["reflection"]) == (4, None)


@pytest.mark.slow
def test_one_command_fine_tunes_the_shipped_model_and_one_scores_it(polargb):
    run("train", "experiment=polargb", f"data.root={polargb}", "trainer.epochs=2", "output=run")
    run("eval", "checkpoint=run", "protocol=polargb", "output=scores")
    assert json.loads(Path("scores/metrics.json").read_text())["count"] == 4
    tuned, shipped = weights_of("run"), polrr.load().network.state_dict()
    change = max((tuned[key] - shipped[key]).abs().max() for key in shipped)
    assert 0 < change < 1e-3 and not Path("data").exists()


def test_exported_inputs_score_as_the_input(polargb):
    data = "dataset=polargb", f"data.root={polargb}"
    run("inputs", *data, "coding=linear", "output=theirs")
    run("eval", *data, "predictions=theirs", "coding=linear", "output=scores")
    metrics = json.loads(Path("scores/metrics.json").read_text())
    assert metrics["transmission"] == pytest.approx(metrics["input"], abs=1e-3)


def test_the_truths_angles_are_given_to_a_loss_that_asks(tmp_path):
    root = write_polargb(tmp_path)
    dataset = PolaRGB(root, "test", Camera(), targets=["transmission_planes"])
    with pytest.raises(UserError, match=r"0042_000\.png is missing"):
        dataset[0]
    for angle in (0, 45, 90, 135):
        save(root / f"test/gt/1/0042_{angle:03}.png", np.full((35, 44, 3), angle, np.uint8))
    means = 255 * dataset[0].transmission.samples.mean((0, 1, 3, 4))
    assert means.tolist() == pytest.approx([0, 45, 90, 135], abs=0.01)
