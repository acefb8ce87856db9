"""docs/extending.md, run as it is printed."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch

import polrr
from tests.helpers import CHECKOUT, printed_command, random_planes, refusal, run, weights_of

PAGE = (CHECKOUT / "docs/extending.md").read_text("utf-8")


@pytest.fixture(autouse=True)
def _files_of_the_page(_isolated):
    for name, content in re.findall(r"`([\w/.]+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)


def follow(title):
    section = PAGE.partition(f"### {title}\n")[2].partition("\n##")[0]
    commands = re.findall(r"^    polrr (.*)", section, re.MULTILINE)
    assert commands
    for command in commands:
        run(*shlex.split(command))


def last(name):
    return torch.load(f"runs/{name}/checkpoints/last.pt")


@pytest.mark.slow
def test_the_papers_model():
    follow("The paper's model")
    light, no_vgg = weights_of("runs/light"), weights_of("runs/no_vgg")
    assert light["g.entry.weight"].shape[1] == 3 + 64 + 128
    assert "g.encoder.2.first.bias" in light and "g.encoder.3.first.bias" not in light
    assert not any(name.startswith("f.") for name in light)
    assert no_vgg["f.entry.weight"].shape[1] == 8 and last("no_vgg")["vgg"] is None
    assert polrr.load("runs/light")(random_planes(1, 4, 9, 11)).reflection.shape == (1, 1, 9, 11)


def test_optimizer_schedule_and_average(capsys):
    follow("Optimizer, schedule and weight average")
    assert "lr 0.005.\n" in capsys.readouterr().out  # Half way down the cosine.
    stored = last("sgd")
    assert list(stored["training"]["optimizer"][0][0]) == ["momentum_buffer"]
    name = "g.stem.weight"
    assert not torch.equal(stored["model"][name], stored["training"]["unaveraged"][name])


def test_loss_terms(capsys):
    follow("Loss terms")
    assert re.search(r"Step 6 of 6: .*, sum 0\.\d+\)", capsys.readouterr().out)
    loss = last("consistent")["training"]["config"]["loss"]
    assert loss["feature_t"]["layers"] == loss["feature_r"]["layers"] == {"conv1_2": 1}


@pytest.mark.slow
def test_freezing_and_growing():
    follow("Freezing, and growing a model")
    small, grown = weights_of("runs/small", "best.pt"), weights_of("runs/grown")
    assert len(grown["f.stem.bias"]) == 16
    kept = {x: torch.equal(grown[x][: len(small[x])], small[x]) for x in small if "bias" in x}
    assert kept["f.stem.bias"] and kept["g.encoder.0.first.bias"] and not kept["g.stem.bias"]
    assert "model.layers" in refusal(
        "train", "experiment=smoke", "init=runs/small", "grow=true", "model.layers=[conv1_1]"
    )


def test_a_model_and_a_loss():
    follow("A model and a loss")
    assert len(weights_of("runs/tiny")["layers.0.bias"]) == 16
    assert "model_class=" in refusal("eval", "checkpoint=runs/tiny")
    model = polrr.load("runs/tiny", model_class="mine.TinyNet")
    assert model(random_planes(3, 4, 8, 9)).transmission.shape == (3, 1, 8, 9)


@pytest.mark.slow
def test_outside_classes_must_be_named_again_and_the_printed_commands_do(capsys):
    own = "--config-dir", "conf", "experiment=smoke", "model=tiny", "loss=huber"
    run("train", *own, "trainer.pause_at=2", "output=my run")
    resume = printed_command(capsys)
    assert "outside polrr" in refusal("train", "resume=my run")
    assert "HuberLoss, a class outside polrr" in refusal("train", *own[:-1], "resume=my run")
    run(*resume)
    run(*printed_command(capsys), "output=scores")
    assert Path("scores/report.html").exists()


def test_all_colours_and_a_named_output():
    follow("A model that takes all colours, and a named output")
    frames = polrr.Frames(random_planes(2, 3, 4, 8, 9))
    result = polrr.load("runs/pane", model_class="pane.OnePane")(frames)
    assert result.named["share"].shape == (2, 1, 8, 9)
    torch.testing.assert_close(result.reflection, result.named["share"] * frames.intensity())


@pytest.mark.slow
def test_a_diffusion_model_downloads_its_backbone_only_to_start_training(monkeypatch):
    import timm

    create, downloads = timm.create_model, []

    def offline(name, pretrained, **options):
        downloads.append(pretrained)
        return create(name, False, **options)

    monkeypatch.setattr(timm, "create_model", offline)
    follow("A diffusion model on a pretrained backbone")
    run("eval", "checkpoint=runs/denoiser", "model_class=diffusion.Denoiser", "output=again")
    assert downloads == [True, False, False]
    first, again = (Path(x, "per_image.csv").read_text() for x in ("runs/denoiser_eval", "again"))
    assert first == again
    model = polrr.load("runs/denoiser", model_class="diffusion.Denoiser")
    assert model(random_planes(1, 4, 9, 21)).transmission.shape == (1, 1, 9, 21)


@pytest.mark.slow
def test_a_dataset(capsys):
    for seed, split in enumerate(("train", "test")):
        planes = random_planes(3, 4, 20, 24, seed=seed).numpy()
        Path("data/arrays", split).mkdir(parents=True)
        np.savez(f"data/arrays/{split}/a.npz", planes=planes, truth=planes.mean(1) - 0.1)
    follow("A dataset")
    [report] = Path("runs").glob("eval-*/metrics.json")
    metrics = json.loads(report.read_text())
    assert metrics["input"]["psnr"] == pytest.approx(20, abs=1e-3) and metrics["reflection"] is None
    assert "dataset._target_=arrays.Arrays" in refusal("eval", "checkpoint=runs/arrays")

    data = "--config-dir", "conf", "experiment=smoke", "dataset=arrays", "data.root=data/arrays"
    assert "augment.remix=0" in refusal("train", *data, "augment.remix=1")
    assert "loss.pixel_r needs a true_reflection" in refusal("train", *data, "augment.remix=0")
    run("train", *data, "augment.remix=0", "supervise_reflection=false", "trainer.max_steps=1")
    run(*printed_command(capsys))


@pytest.mark.slow
def test_a_metric(capsys):
    follow("A metric")
    logged = re.findall(r"validation transmission (0\.\d{4}),", capsys.readouterr().out)
    best = last("by_mae")["training"]["progress"]["best"]["transmission"]["mae"]
    assert len(set(logged)) == 2 and f"{best:.4f}" == min(logged)
    mae = json.loads(Path("runs/mae/metrics.json").read_text())["transmission"]["mae"]
    table = Path("runs/table/table.md").read_text("utf-8")
    assert "T MAE (lower is better)" in table and f"| {mae:.4f} |" in table.replace("**", "")
