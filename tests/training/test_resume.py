import json
import shutil
from pathlib import Path

import pytest
import torch
from omegaconf import OmegaConf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData

import polrr
from tests.helpers import TINY, printed_command, refusal, run, snapshot, weights_of

RECIPES = {
    "SGD, a cosine and an average": (
        *TINY,
        "optimizer=sgd",
        "schedule=cosine",
        "optim.average=0.9",
    ),
    "the paper's model": ("experiment=smoke", "device=cpu", "model.width=2"),
    "workers, accumulation, decay and groups": (
        *TINY,
        "data.workers=2",
        "trainer.accumulate=2",
        "optim.decay_share=0.8",
        "optim.groups={*.bias: {lr: 0.01, weight_decay: 0.1}}",
    ),
    "Muon, with simulation": (
        *TINY,
        "model.width=16",
        "optim.muon_lr=0.01",
        "data.simulated_share=0.5",
    ),
}


def events(folder):
    return EventAccumulator(folder).Reload()


@pytest.mark.parametrize("recipe", RECIPES)
def test_resuming_in_mid_epoch_is_exact(dataset, recipe):
    settings = *RECIPES[recipe], f"data.root={dataset}", "trainer.log_every=1"
    run("train", *settings, "output=whole")
    run("train", *settings, "output=parts", "trainer.pause_at=2")
    halfway = weights_of("parts")
    run("train", "resume=parts")
    for name in ("last.pt", "best.pt"):
        torch.testing.assert_close(
            weights_of("parts", name), weights_of("whole", name), rtol=0, atol=0
        )
    assert any(not torch.equal(value, weights_of("whole")[key]) for key, value in halfway.items())
    assert [each.step for each in events("parts").Scalars("loss/total")] == [1, 2, 3, 4, 5, 6]


def test_steps_logged_after_the_last_checkpoint_are_not_doubled():
    run("train", *TINY, "trainer.log_every=1", "trainer.pause_at=2", "output=run")
    early = Path("run/checkpoints/last.pt").read_bytes()
    run("train", "resume=run", "trainer.pause_at=5")
    Path("run/checkpoints/last.pt").write_bytes(early)
    run("train", "resume=run")
    assert [each.step for each in events("run").Scalars("loss/total")] == [1, 2, 3, 4, 5, 6]


@pytest.mark.slow
def test_a_resumed_run_can_be_extended_but_not_changed(tmp_path):
    run("train", *TINY, "output=run")
    before = snapshot(tmp_path / "run/checkpoints")
    assert "already holds a run" in refusal("train", *TINY, "output=run")
    for change in ("model.width=8", "seed=1", "ablation=no_pncc", "loss=paper", "optimizer=sgd"):
        assert "cannot change" in refusal("train", "resume=run", change)
    assert "init=" in refusal("train", "resume=run/checkpoints/best.pt")
    assert snapshot(tmp_path / "run/checkpoints") == before
    run("train", *TINY, "resume=run", "trainer.max_steps=8")
    assert torch.load("run/checkpoints/last.pt")["step"] == 8
    assert OmegaConf.load("run/config.yaml").trainer.max_steps == 8


def test_a_resumed_run_is_its_stored_config_plus_the_keys_typed_now(dataset):
    shutil.copytree(dataset, "copy")
    first = "optim.lr=0.001", f"data.root={dataset}", "loss.log_mse.weight=1.0"
    run("train", *TINY, *first, "trainer.pause_at=1", "output=run")
    original = OmegaConf.load("run/config.yaml")
    run(
        "train",
        "resume=run",
        "optim.lr=0.05",
        "data.root=copy",
        "loss.log_mse.weight=2",
        "trainer.pause_at=2",
    )
    changed = OmegaConf.load("run/config.yaml")
    assert (changed.optim.lr, changed.data.root, changed.loss.log_mse.weight) == (0.05, "copy", 2)
    run("train", "resume=run", *first, "trainer.pause_at=1")
    ignored = {"resume": None, "output": None}
    assert {**OmegaConf.load("run/config.yaml"), **ignored} == {**original, **ignored}


def test_cfg_shows_a_resumed_runs_own_config(capsys):
    run("train", *TINY, "trainer.pause_at=1", "output=run")
    capsys.readouterr()
    run("train", "resume=run", "model=stokes", "optim.lr=0.5", "label=x", "--cfg", "job")
    shown, stored = OmegaConf.create(capsys.readouterr().out), OmegaConf.load("run/config.yaml")
    assert (shown.model, shown.loss, shown.optim.lr) == (stored.model, stored.loss, 0.5)
    assert shown.label == "x"


def test_a_run_from_before_a_key_was_added_or_removed_resumes(capsys):
    run("train", *TINY, "trainer.pause_at=1", "output=run")
    stored = torch.load("run/checkpoints/last.pt")
    config = stored["training"]["config"]
    del config["freeze"], config["trainer"]["accumulate"]
    config["optim"]["bygone"] = 1
    torch.save(stored, "run/checkpoints/last.pt")
    run("train", "resume=run")
    assert "no longer has: bygone" in capsys.readouterr().err
    assert torch.load("run/checkpoints/last.pt")["step"] == 6


def test_best_is_judged_anew_on_a_new_validation_set(dataset):
    run("train", *TINY, f"data.root={dataset}", "output=run")
    shutil.copytree(dataset / "train", "other/train")
    shutil.copytree(dataset / "test", "other/val")
    run("train", "resume=run", "data.root=other", "trainer.max_steps=7")
    run("eval", "checkpoint=run", "data.root=other", "split=val", "output=scores")
    expected = json.loads(Path("scores/metrics.json").read_text())["transmission"]
    best = torch.load("run/checkpoints/last.pt")["training"]["progress"]["best"]
    assert best["transmission"] == pytest.approx(expected, abs=0.01)


def test_a_run_that_was_stopped_before_it_had_a_best_is_scored_by_its_last(capsys):
    run("train", *TINY, "trainer.pause_at=1", "output=run")
    assert printed_command(capsys) == ["train", "resume=run"]
    run("eval", "checkpoint=run", "output=scores")
    assert json.loads(Path("scores/metrics.json").read_text())["source"].endswith("last.pt")


def test_accumulating_equals_a_larger_batch():
    settings = *TINY, "precision=fp32", "trainer.max_steps=3", "optimizer=sgd"
    run("train", *settings, "data.batch_size=4", "output=large")
    run("train", *settings, "trainer.accumulate=2", "output=parts")
    torch.testing.assert_close(weights_of("parts"), weights_of("large"))


def test_init_starts_from_the_shipped_weights():
    run(
        "train",
        "experiment=smoke",
        "loss=log_mse",
        "init=shipped",
        "trainer.max_steps=1",
        "optim.lr=1e-9",
        "output=run",
    )
    torch.testing.assert_close(weights_of("run"), polrr.load().network.state_dict())
    assert "does not match" in refusal("train", "experiment=smoke", "init=shipped", "model.width=8")


def test_tensorboard_gets_each_term_the_scores_and_pictures_and_best_is_the_best():
    run("train", "experiment=smoke", "trainer.validate_every=2", "output=run")
    logged = events("run")
    terms = ("pixel_t", "pixel_r", "feature_t", "feature_r", "pncc")
    assert {"val/reflection_ssim", *(f"loss/{name}" for name in terms)} <= set(
        logged.Tags()["scalars"]
    )
    assert len(logged.Tags()["images"]) == 3
    assert all(each.value > 0 for each in logged.Scalars("train/samples_per_second"))
    start = logged.PluginTagToContent("hparams")["_hparams_/session_start_info"]
    settings = HParamsPluginData.FromString(start).session_start_info.hparams
    assert settings["optim.lr"].number_value == OmegaConf.load("run/config.yaml").optim.lr
    best = max(logged.Scalars("val/transmission_psnr"), key=lambda each: each.value)
    assert torch.load("run/checkpoints/best.pt")["step"] == best.step
