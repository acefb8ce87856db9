import csv
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
import yaml

from polrr.commands.dispatch import config_folder
from polrr.losses import FeatureLoss, PNCCLoss
from polrr.models import TwoStage
from polrr.studies.figures import degree_against_incidence
from polrr.utils.building import Spec
from tests.helpers import (
    CHECKOUT,
    TINY,
    load_image,
    pairs,
    refusal,
    run,
    write_pairs,
)

SHORT = (
    "vgg=random",
    "model.width=4",
    "trainer.max_steps=2",
    "data.batch_size=2",
    "data.scene_bank=2",
    "data.view_sides=[16]",
)


def options(group):
    return sorted(path.stem for path in (config_folder() / group).glob("*.yaml"))


@pytest.mark.parametrize(
    "experiment",
    [
        pytest.param(name, marks=() if name in ("demo", "smoke", "stokes") else pytest.mark.slow)
        for name in options("experiment")
        if name not in ("finetune", "polargb")  # They keep the shipped model, at its own width.
    ],
)
def test_every_experiment_trains_with_every_kind_of_ablation_and_is_scored(dataset, experiment):
    ablations = "ablation=three_inputs", "supervise_reflection=false"
    run(
        "train",
        f"experiment={experiment}",
        *ablations,
        *SHORT,
        f"data.root={dataset}",
        "output=run",
    )
    run("eval", "checkpoint=run", "split=val", "output=scores")
    metrics = json.loads(Path("scores/metrics.json").read_text())
    best = torch.load("run/checkpoints/last.pt")["training"]["progress"]["best"]
    assert metrics["transmission"] == pytest.approx(best["transmission"], abs=0.02)
    assert metrics["reflection"] is None
    assert not Path("data/simulated").exists()


@pytest.mark.slow
def test_rp2pn_trains_with_its_own_loss_on_simulation_and_on_polargb(polargb, capsys):
    recipe = "train", "experiment=rp2pn", *SHORT, "model.depth=2", "augment.crop=16"
    simulated = "data.generated_root=set", "data.generated.val=1", "data.view_forms=[colour]"
    run(*recipe, *simulated, "data.generated.height=16", "data.generated.width=16")
    assert re.search(r"pixel_t 0\.\d+, pixel_r 0\.\d+", capsys.readouterr().out)
    for truth in shutil.copytree(polargb, Path("real")).glob("train/*/gt/*/*_rgb.png"):
        for angle in ("000", "045", "090", "135"):
            shutil.copy(truth, truth.with_name(truth.name.replace("rgb", angle)))
    real = "dataset=polargb", "data.root=real"
    assert "Set supervise_reflection=false" in refusal(*recipe, *real)
    run(*recipe, *real, "supervise_reflection=false")
    assert re.search(r"pixel_t 0\.\d+, feature_t", capsys.readouterr().out)


@pytest.mark.slow
def test_the_table_2_script_trains_every_row(dataset):
    script = f"polrr() {{ printf '%q ' \"$@\"; echo; }}; source {CHECKOUT}/scripts/table2.sh"
    shorter = "vgg=random", "trainer.max_steps=1", "data.batch_size=2"
    lines = subprocess.check_output(
        ["bash", "-c", script, "", dataset, "rows", *shorter], text=True
    )
    for line in lines.splitlines():
        run(*shlex.split(line))
    stored = [torch.load(path) for path in Path("rows").glob("*/checkpoints/best.pt")]
    assert len({each["architecture"]["_target_"] for each in stored}) == len(lines.splitlines())
    assert "Paper's model" in {each["label"] for each in stored}


def test_the_papers_recipe_is_shown_in_full_and_is_what_the_defaults_are(capsys, vgg):
    shown = []
    for line in ("experiment=paper", "~experiment"):
        run("train", line, "--cfg", "job", "--resolve")
        shown.append(yaml.safe_load(capsys.readouterr().out))
    assert shown[0] == shown[1]
    model, loss = shown[0]["model"], shown[0]["loss"]
    assert model == Spec("polrr.models.TwoStage", TwoStage, {}).settings()
    weights = FeatureLoss(vgg, loss["feature_r"]["layers"]).layers
    assert weights == FeatureLoss(vgg, list(weights)).layers and "=" in loss["feature_r"]["layers"]
    assert PNCCLoss(vgg, loss["pncc"]["layers"]).layers == PNCCLoss(vgg).layers


@pytest.mark.slow
def test_the_table_3_sweep_gives_a_folder_and_a_row_for_each_variant():
    variants = ",".join(options("ablation"))
    run(
        "train",
        "-m",
        "experiment=smoke",
        f"ablation={variants}",
        "trainer.max_steps=2",
        "output=sweep",
    )
    run("eval", "-m", "checkpoint=sweep/*/checkpoints", "output=evals")
    run("compare", "evals=evals", "output=table")
    rows = list(csv.DictReader(Path("table/table.csv").read_text().splitlines()))
    assert [row["method"].split()[1] for row in rows[2:]] == options("ablation")[1:]
    assert len({row["transmission_psnr"] for row in rows}) == 6


def test_colour_and_mixed_sizes_train_and_are_scored(tmp_path):
    mixed, reflection = pairs(3, 48)
    tint = torch.tensor([[1, 0.6], [0.6, 0.3]]).tile(24, 24)
    for split in ("train", "val", "test"):
        sized = (
            [(x * tint)[:, : 48 - 10 * i] for i, x in enumerate(layer)]
            for layer in (mixed, reflection)
        )
        write_pairs(tmp_path / "set" / split, *sized)
    assert "camera=imx250myr" in refusal("train", *TINY, "data.root=set")
    run("train", *TINY, "data.root=set", "camera=imx250myr", "augment.crop=64", "output=run")
    run("eval", "checkpoint=run", "output=scores")
    blue, _, red = load_image("scores/pictures/p1.png")[:, :48].mean(axis=(0, 1))
    assert red > 1.3 * blue


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "loss"),
    [(model, "paper") for model in options("model")] + [("two_stage", x) for x in options("loss")],
)
def test_a_model_trains_with_another_loss_or_is_refused_with_the_reason(dataset, model, loss):
    size = "model.width=4", "augment.crop=16", "trainer.max_steps=1"
    line = "experiment=smoke", f"model={model}", f"loss={loss}", f"data.root={dataset}", *size
    # ERRNet gives no R, and these losses name outputs that only their own models have.
    if model.startswith("errnet") or loss.startswith(("bdn", "pane", "rp2pn", "wen")):
        assert "this model gives none" in refusal("train", *line)
    else:
        run("train", *line, "output=run")
        assert torch.load("run/checkpoints/last.pt")["step"] == 1


@pytest.mark.parametrize("experiment", options("experiment"))
def test_an_experiment_leaves_no_key_in_an_option_that_replaces_its_own(capsys, experiment):
    run("train", f"experiment={experiment}", "model=errnet", "loss=zhang", "--cfg", "job")
    config = yaml.safe_load(capsys.readouterr().out)
    for group, name in (("model", "errnet"), ("loss", "zhang")):
        assert config[group] == yaml.safe_load(
            (config_folder() / group / f"{name}.yaml").read_text()
        )


@pytest.mark.parametrize(
    "choice",
    [
        "loss=log_mse ablation=no_pncc",
        "loss=log_mse ablation=no_two_stage",
        "model=zhang ablation=no_polarization",
    ],
)
def test_an_ablation_that_changes_nothing_is_refused(choice):
    assert "changes nothing" in refusal("train", "experiment=smoke", *choice.split())


@pytest.mark.slow
def test_figures():
    degrees = torch.linspace(0, 89, 891)
    reflected, transmitted = degree_against_incidence(degrees).values()
    assert float(degrees[reflected.argmax()]) == pytest.approx(59.5, abs=0.1)
    assert (transmitted.diff() >= -1e-6).all()
    run("figures", "vgg=random", "pairs=1", "output=out")
    assert all(load_image(path).std() > 10 for path in Path("out").iterdir())
