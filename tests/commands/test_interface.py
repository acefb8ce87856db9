import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from polrr.commands.dispatch import COMMANDS
from tests.helpers import CHECKOUT, TINY, pairs, refusal, run, save_planes


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_and_imports_nothing_heavy(name):
    command = [sys.executable, "-X", "importtime", CHECKOUT / f"scripts/{name}.py", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert f"  polrr {name}" in result.stdout and "output:" in result.stdout
    assert " torch" not in result.stderr and " hydra" not in result.stderr


@pytest.mark.parametrize(
    "name", ["a=b", "a,b", "[x] (1)", "a~b", "größe 玻璃", "2024_01", "it's", "${x}", "1e3", "true"]
)
def test_paths_are_used_as_typed(tmp_path, name):
    save_planes(tmp_path / name / "a.png", pairs(1)[0][0])
    run("predict", "method=malus", f"input={name}", f"output={name}1")
    assert Path(f"{name}1", "a_transmission.png").exists()


def test_an_odd_path_survives_in_a_resumed_runs_config(dataset):
    shutil.copytree(dataset, "${a}=[é],1")
    run("train", *TINY, "data.root=${a}=[é],1", "trainer.pause_at=1", "output=2024_01")
    run("train", "resume=2024_01")
    run("eval", "checkpoint=2024_01", "output=scores")
    assert Path("scores/report.html").exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("optim.lrr=1", "optim.lrr"),
        ("+optim.lrr=1", "optim.lrr is not a setting. Did you mean lr?"),
        ("optim.lr=fast", "optim.lr"),
        ("optim.lr=-1", "optim.lr=-1"),
        ("optim.lr=null", "optim.lr"),
        ("optim.betas=0.9", "betas"),
        ("trainer.max_steps=0", "trainer.max_steps=0"),
        ("model.width=0", "model.width=0"),
        ("model.width=wide", "model.width=wide"),
        ("+model.widht=8", "widht"),
        ("loss.pncc.layers={conv9_9:1}", "conv9_9"),
        ("loss.pncc.layers.conv2_2=1", "set as a whole"),
        ("+loss.pnc.weight=0", "loss.pnc"),
        ("loss.pncc.compare=both", "loss.pncc.compare=both"),
        ("ablation=no_such", "no_pncc"),
        ("camera.layout=[0,45,90,90]", "camera.layout"),
        ("simulation.glass.incidence=[30]", "simulation.glass.incidence=[30]"),
        ("camera.layout=[0,x]", "camera.layout=[0, 'x']"),
        ("ablation=null", "Available options"),
        ("optimizer.momentum=0.9", "AdamW takes"),
        ("optimizer._target_=torch.nn.Linear", "subclass of torch's Optimizer"),
        ("model.inputs=[I5]", "model.inputs"),
        ("freeze=[h]", "no weight is named h"),
        ("metrics=[pnsr]", "psnr, ssim"),
        ("grow=true", "init="),
        ("seed=1,2", "add --multirun"),
        ("optim.lr=[1", "optim.lr"),
        ("device=tpu", "device=tpu"),
        ("precision=fp8", "precision=fp8"),
        ("experiment=paper", "data.root=DIR"),
        ("data.root=nowhere", "nowhere"),
        ("init=nothing.pt", "nothing.pt does not exist"),
        ("resume=nothing", "nothing does not exist"),
        ("shots", "key=value"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(override, message):
    experiment = [] if override.startswith("experiment") else ["experiment=smoke"]
    assert message in refusal("train", *experiment, override)
    assert not os.listdir()


@pytest.mark.slow
def test_a_mistake_has_no_traceback_and_a_bug_keeps_its_own(monkeypatch, tmp_path, capsys, dataset):
    result = subprocess.run(
        [sys.executable, CHECKOUT / "scripts/predict.py"], capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (
        1,
        "error: input= is required. Run with --help for an example.\n",
    )
    monkeypatch.setattr("polrr.models.Malus.forward", lambda *_: 1 / 0)
    save_planes(tmp_path / "a.png", pairs(1)[0][0])
    # predict goes on to the next file, so it prints the traceback.
    assert "a.png failed unexpectedly" in refusal("predict", "method=malus", "input=a.png")
    assert "Traceback" in capsys.readouterr().err
    with pytest.raises(ZeroDivisionError):
        run("eval", "method=malus", f"data.root={dataset}")


def test_an_os_error_that_names_no_file_is_a_bug(monkeypatch, dataset):
    monkeypatch.setattr("polrr.models.Malus.forward", lambda *_: os.close(-1))
    with pytest.raises(OSError, match="Bad file descriptor"):
        run("eval", "method=malus", f"data.root={dataset}")


def experiment_file(content, encoding="utf-8", header="# @package _global_"):
    Path("conf/experiment").mkdir(parents=True)
    text = f"{header}\ndefaults: [smoke, _self_]\n{content}\n".replace("\n", "\r\n")
    Path("conf/experiment/mine.yaml").write_bytes(text.encode(encoding))
    return "train", "--config-dir", "conf", "experiment=mine", *TINY[1:], "output=run"


@pytest.mark.parametrize(
    ("encoding", "above"), [("utf-8-sig", ""), ("utf-8", "---\n"), ("utf-8", "# My idea\n")]
)
def test_an_experiment_as_people_save_it(encoding, above):
    run(*experiment_file("label: größe", encoding, f"{above}# @package _global_"))
    assert "label: größe" in Path("run/config.yaml").read_text("utf-8")


def test_an_experiment_without_its_package_line():
    assert "`# @package _global_`" in refusal(*experiment_file("seed: 1", header=""))


@pytest.mark.parametrize(
    ("content", "encoding", "message"),
    [
        ("trainer: {max_stepz: 3}", "utf-8", "Did you mean max_steps?"),
        ("trainer:\n\tmax_steps: 3", "utf-8", "mine.yaml"),
        ("label: größe", "cp1252", "UTF-8"),
        ("seed: 1", "utf-16", "UTF-8"),
    ],
)
def test_a_faulty_experiment_file(content, encoding, message):
    assert message in refusal(*experiment_file(content, encoding))
