import itertools
import json
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from polrr import Separation
from polrr.training import trainer
from polrr.utils.hardware import autocast
from tests.helpers import SENSOR, TINY, pairs, run, write_pairs


def progress(folder="run"):
    return torch.load(f"{folder}/checkpoints/last.pt")["training"]["progress"]


@pytest.mark.parametrize(
    "recipe",
    [
        pytest.param(("model.layers=[]", "loss=log_mse"), id="without VGG"),
        pytest.param((), marks=pytest.mark.slow, id="hypercolumn, perceptual loss and PNCC"),
    ],
)
def test_the_trainer_teaches_the_papers_model_to_beat_its_input_on_unseen_scenes(recipe):
    for split, layers in zip(
        ("train", "val"), zip(*(x.split(8) for x in pairs(12, 32)), strict=True), strict=True
    ):
        write_pairs(Path("set", split), *layers)
    model = "model.depth=2", "model.width=8", *recipe
    steps = "trainer.max_steps=120", "trainer.validate_every=120"
    rates = "optim.lr=0.01", "optim.decay_share=0.5"
    run("train", "experiment=smoke", "data.root=set", *model, *steps, *rates, "output=run")
    best = progress()["best"]
    assert best["transmission"]["psnr"] > best["input"]["psnr"] + 3


def test_max_minutes_ends_the_run_and_its_schedule_by_the_clock_across_a_resume(monkeypatch):
    clock = itertools.count(0, 10)  # Each step takes ten seconds.
    monkeypatch.setattr(trainer, "time", SimpleNamespace(perf_counter=lambda: next(clock)))
    budget = "trainer.max_minutes=1.5", "optim.decay_share=1", "trainer.log_every=1"
    run("train", *TINY, *budget, "trainer.pause_at=4", "output=run")
    run("train", "resume=run")
    assert (progress()["step"], progress()["seconds"]) == (9, 90)
    rates = [each.value for each in EventAccumulator("run").Reload().Scalars("train/lr")]
    assert rates == pytest.approx([1e-3 * left / 9 for left in range(9, 0, -1)])


@pytest.mark.parametrize(("typed", "steps"), [("trainer.max_steps=2", 2), ("trainer.epochs=1", 3)])
def test_a_typed_length_wins_over_the_recipes(typed, steps):
    Path("conf/experiment").mkdir(parents=True)
    recipe = "# @package _global_\ndefaults: [smoke, _self_]\ntrainer: {max_minutes: 5}"
    Path("conf/experiment/timed.yaml").write_text(recipe)
    run("train", "--config-dir", "conf", *TINY, "experiment=timed", typed, "output=run")
    assert progress()["step"] == steps
    assert torch.load("run/checkpoints/best.pt")["label"].endswith(typed)


class Halving(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.up = nn.Conv2d(4, 4, 32, 32), nn.ConvTranspose2d(4, 1, 32, 32)

    def forward(self, planes):
        return Separation(self.up(self.down(planes)) + planes.mean(1, keepdim=True))


def test_a_model_that_fails_on_whole_images_does_so_before_training_and_is_told_the_fix(
    monkeypatch,
):
    own = f"model._target_={__name__}.Halving", "~model.width", "loss=log_mse", "output=run"
    with pytest.raises(RuntimeError, match="size_multiple"):
        run("train", "experiment=smoke", *own)
    assert not Path("run/checkpoints").exists()
    monkeypatch.setattr(Halving, "size_multiple", 32, raising=False)
    run("train", "experiment=smoke", *own)
    assert progress()["best"]


def test_a_run_from_init_keeps_its_start_if_training_only_harms_it():
    recipe = "experiment=smoke", "model.layers=[]", "model.depth=2", "loss=log_mse", "optim.lr=0.01"
    run("train", *recipe, "output=first")
    run("train", *recipe, "init=first", "optimizer.maximize=true", "output=run")
    assert torch.load("run/checkpoints/best.pt")["step"] == 0
    assert progress()["best"] == progress("first")["best"]


def test_without_val_there_are_still_pictures_and_a_redirected_run_logs_its_steps(capsys):
    run("train", *TINY, "data.generated.val=0", "output=run")
    assert len(EventAccumulator("run").Reload().Tags()["images"]) == 1
    assert "Step 2 of 6: loss -" in capsys.readouterr().out


def test_a_sensor_model_trains_on_colour_mosaics_and_eval_remembers_the_camera(dataset):
    run(
        "train",
        *SENSOR,
        f"data.root={dataset}",
        "camera=imx250myr",
        "camera.black_level=64",
        "output=run",
    )
    for name, typed in {
        "a": (),
        "b": ("camera.black_level=0",),
        "c": ("camera=imx250mzr",),
    }.items():
        run(
            "eval",
            "checkpoint=run",
            "model_class=tests.helpers.SensorNet",
            "split=val",
            *typed,
            f"output={name}",
        )
    scored = [json.loads(Path(name, "metrics.json").read_text()) for name in "abc"]
    cameras = [(each["camera"]["bayer"], each["camera"]["black_level"]) for each in scored]
    assert cameras == [("RGGB", 64), ("RGGB", 0), (None, 0)]
    assert scored[0]["transmission"] == pytest.approx(progress()["best"]["transmission"], abs=0.01)


@pytest.mark.filterwarnings("ignore:.*CUDA is not available")
@pytest.mark.parametrize(("precision", "allowed"), [("fp32", False), ("bf16", True)])
def test_fp32_turns_tf32_off_wherever_a_model_runs(monkeypatch, precision, allowed):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", not allowed)
    autocast(torch.device("cuda"), precision)
    assert torch.backends.cudnn.allow_tf32 == allowed
