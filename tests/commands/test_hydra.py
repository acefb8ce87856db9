"""What Hydra offers works, and a sweep can be run again."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml

from tests.helpers import CHECKOUT, TINY, refusal, run, snapshot, weights_of

SHORT = (*TINY, "trainer.max_steps=2")


def shown(capsys, *arguments):
    run("train", *arguments, "--cfg", "job", "--resolve")
    return yaml.safe_load(capsys.readouterr().out)


def stored(folder):
    return torch.load(Path(folder, "checkpoints/last.pt"))


def test_interpolations_on_the_command_line(capsys, monkeypatch):
    monkeypatch.setenv("DATASETS", "/data/a,b")
    line = "data.root=${oc.env:DATASETS}/c", "output=runs/${seed}", "optim.muon_lr=${optim.lr}"
    config = shown(capsys, *line, "seed=7")
    assert (config["data"]["root"], config["output"]) == ("/data/a,b/c", "runs/7")
    assert config["optim"]["muon_lr"] == config["optim"]["lr"]


def test_a_primary_config_of_the_users_own_and_their_file_before_polrrs(capsys):
    Path("conf/optimizer").mkdir(parents=True)
    Path("conf/optimizer/adamw.yaml").write_text("_target_: torch.optim.Adam")
    Path("conf/mine.yaml").write_text("defaults: [train, _self_]\nseed: 5")
    config = shown(capsys, "angles=3", "--config-dir", "conf", "--config-name", "mine", "label=x")
    assert (config["seed"], config["angles"], config["label"]) == (5, 3, "x")
    assert config["optimizer"] == {"_target_": "torch.optim.Adam"}


def test_null_chooses_no_option(capsys, dataset):
    Path("conf/experiment").mkdir(parents=True)
    recipe = "# @package _global_\ndefaults: [{override /schedule: cosine}]"
    Path("conf/experiment/mine.yaml").write_text(recipe)
    assert shown(capsys, "-cd", "conf", "experiment=mine", "schedule=null")["schedule"] == {}
    run("eval", "-m", "method=null,malus", f"data.root={dataset}", "output=evals")
    assert "Malus" in Path("evals/1/report.html").read_text("utf-8")


def test_hydras_folders_stand_in_for_output(dataset):
    data = f"data.root={dataset}"
    run("eval", "method=malus", data, "hydra.run.dir=one")
    subdir = "hydra.sweep.subdir=${hydra.runtime.choices.method}"
    run("eval", "-m", "method=malus,identity", data, "hydra.sweep.dir=many", subdir)
    assert {each.parent.as_posix() for each in Path().rglob("metrics.json")} == {
        "one",
        "many/malus",
        "many/identity",
    }


def test_a_typo_stops_a_sweep_before_it_starts_and_a_failed_job_does_not(dataset, capsys):
    assert "Did you mean split?" in refusal("eval", "-m", "method=malus,identity", "spilt=val")
    assert "--multirun, --cfg" in refusal("eval", "-m", "--cfg", "job")
    assert not os.listdir()
    line = "eval", "-m", "method=malus", f"data.root={dataset}", "split=nope,val", "output=evals"
    assert "nope" in refusal(*line) and Path("evals/1/metrics.json").exists()


@pytest.mark.slow
def test_a_sweep_run_again_skips_what_finished_resumes_what_stopped_and_adds_what_is_new():
    sweep = "train", "-m", *SHORT, "output=sweep"
    run(*sweep, "optim.lr=0.01")
    run("eval", "-m", "checkpoint=sweep/*", "output=evals")
    finished = snapshot(Path("sweep/0")) | snapshot(Path("evals/0"))
    run(*sweep, "optim.lr=0.02", "trainer.pause_at=1")
    assert stored("sweep/1")["step"] == 1
    run(*sweep, "optim.lr=0.01,0.02", "seed=0,1")
    run("eval", "-m", "checkpoint=sweep/*", "output=evals")
    assert snapshot(Path("sweep/0")) | snapshot(Path("evals/0")) == finished
    runs = [stored(folder) for folder in sorted(Path("sweep").glob("[0-9]"))]
    configs = [each["training"]["config"] for each in runs]
    jobs = [(config["optim"]["lr"], config["seed"]) for config in configs]
    assert jobs == [(0.01, 0), (0.02, 0), (0.01, 1), (0.02, 1)]
    assert {each["step"] for each in runs} == {2} and len(list(Path("evals").glob("*/*.html"))) == 4


def test_a_job_never_takes_another_run_for_its_own():
    run("train", *SHORT, "output=sweep/0")
    assert "whose optim differs" in refusal("train", "-m", *SHORT, "optim.lr=0.5", "output=sweep")


def command(*arguments):
    return [sys.executable, CHECKOUT / "scripts/train.py", "-m", *arguments, "output=sweep"]


@pytest.mark.slow
@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_a_launcher_runs_the_jobs_in_other_processes(launcher):
    workers = ["hydra.launcher.n_jobs=2"] * (launcher == "joblib")
    # A job may have fewer threads, and Adam would turn their rounding into whole steps.
    line = *SHORT, "optimizer=sgd"
    subprocess.run(command(*line, "seed=0,1", f"hydra/launcher={launcher}", *workers), check=True)
    run("train", *line, "seed=1", "output=alone")
    assert stored("sweep/0")["origin"]["seed"] == 0
    torch.testing.assert_close(weights_of("sweep/1"), weights_of("alone"))
    assert sorted(os.listdir()) == ["alone", "data", "sweep"]


OWN_MODEL = """
import os, signal, torch
from polrr import Separation

class Net(torch.nn.Conv2d):
    def __init__(self):
        super().__init__(4, 1, 1)
        self.calls = 0

    def forward(self, planes):
        self.calls += torch.is_grad_enabled()
        if self.calls == 4 and os.environ.get("SUBMITIT_FOLDER"):
            os.kill(os.getpid(), signal.SIGUSR2)  # The time limit is near.
        return Separation(super().forward(planes))
"""


@pytest.mark.slow
def test_a_job_that_submitit_requeues_resumes_with_a_model_of_the_users_own():
    Path("requeued.py").write_text(OWN_MODEL)
    line = "experiment=smoke", "model._target_=requeued.Net", "~model.width=4", "loss=log_mse"
    subprocess.run(command(*line, "hydra/launcher=submitit_local"), check=True)
    [log] = Path("sweep/.submitit").glob("*/*_log.out")
    assert "Saved step 4." in log.read_text() and "from step 4." in log.read_text()
    run("train", *line, "output=calm")
    torch.testing.assert_close(weights_of("sweep/0"), weights_of("calm"))
