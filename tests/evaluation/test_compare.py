import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from polrr import Separation
from polrr.data.batch import Batch
from polrr.evaluation.comparison import Row, paired_difference
from polrr.evaluation.pictures import inset
from polrr.polarization.frames import Frames
from tests.helpers import TINY, load_image, refusal, run


def row_of(*seeds):
    def metrics(values):
        return {
            "transmission": {},
            "per_image": {i: {"transmission": {"psnr": v}} for i, v in enumerate(values)},
        }

    return Row("", {index: metrics(values) for index, values in enumerate(seeds)})


def test_the_interval_is_paired_and_includes_the_seeds():
    rng = np.random.default_rng(0)
    base, noise = rng.normal(30, 5, 100), rng.normal(0, 1, 100)
    gain, low, high = paired_difference(row_of(base + 1 + noise), row_of(base))
    assert gain == pytest.approx(1 + noise.mean())
    assert (high - low) / 2 == pytest.approx(1.96 * noise.std() / 10, rel=0.1)
    _, low, high = paired_difference(row_of(base - 1, base + 1, base + 3), row_of(base))
    assert low < 0 and high > 2


def test_tables_group_seeds_and_keep_labels_as_text(dataset):
    label = "=a_b & 5% |x|"
    run("eval", "method=identity", f"data.root={dataset}", "output=evals/0")
    run("train", "-m", *TINY, "seed=0,1", f"data.root={dataset}", f"label={label}", "output=runs")
    run("eval", "-m", "checkpoint=runs/*", "output=evals/1")
    run("compare", "evals=[evals,evals/1]", "against=Input", "pictures=2", "output=out")

    scores = [
        json.loads(Path(f"evals/1/{n}/metrics.json").read_text())["transmission"]["psnr"]
        for n in (0, 1)
    ]
    first, second = csv.DictReader(Path("out/table.csv").read_text().splitlines())
    assert (second["method"], second["seeds"], first["reflection_psnr"]) == (f"'{label}", "2", "")
    assert float(second["transmission_psnr"]) == pytest.approx(np.mean(scores))
    assert float(second["transmission_psnr_std"]) == pytest.approx(np.std(scores, ddof=1))
    assert r"=a\_b \& 5\% \textbar{}x\textbar{} & 2 &" in Path("out/table.tex").read_text()
    assert r"| =a\_b \& 5% \|x\| | 2 |" in Path("out/table.md").read_text("utf-8")
    assert load_image("out/sheet.png").shape[:2] == (2 * (24 + 2 * 48) + 4, 3 * 48 + 2 * 4)


@pytest.mark.parametrize(
    ("change", "message"),
    [("protocol=authors", "one protocol"), ("split=val", "different test sets")],
)
def test_refuses_to_mix(dataset, change, message):
    run("eval", "method=malus", f"data.root={dataset}", "output=evals/a")
    run("eval", "method=identity", f"data.root={dataset}", change, "output=evals/b")
    assert message in refusal("compare", "evals=evals")


def seeds_by_row():
    run("compare", "evals=evals", "pictures=0", "output=out")
    rows = csv.DictReader(Path("out/table.csv").read_text().splitlines())
    return {row["method"]: row["seeds"] for row in rows if row["method"] != "Input"}


def test_two_folders_of_predictions_with_one_name_are_two_methods(dataset):
    for name in ("malus", "min_angle"):
        run("predict", f"method={name}", f"input={dataset}/test/Mixed", f"output={name}/results")
        run("eval", f"predictions={name}/results", f"data.root={dataset}", f"output=evals/{name}")
    assert seeds_by_row() == {"results (evals/malus)": "1", "results (evals/min_angle)": "1"}


@pytest.mark.parametrize(
    ("change", "rows"),
    [("data.root=copy", 1), ("data.root=other", 2), ("optim.lr=0.002", 2), ("seed=0", 2)],
)
def test_only_runs_that_differ_in_nothing_but_the_seed_are_pooled(dataset, change, rows):
    shutil.copytree(dataset, "copy")
    shutil.copytree(dataset / "test", "other/train")
    shutil.copytree(dataset / "val", "other/val")
    shared = *TINY, f"data.root={dataset}", "label=same", "trainer.max_steps=2"
    run("train", *shared, "output=runs/0")
    # With the same seed, it is the same run at an earlier step.
    stop = ["trainer.pause_at=1"] if change == "seed=0" else []
    run("train", *shared, "seed=1", change, *stop, "output=runs/1")
    run(
        "eval",
        "-m",
        "checkpoint=runs/*/checkpoints/last.pt",
        f"data.root={dataset}",
        "output=evals",
    )
    assert len(seeds_by_row()) == rows


@pytest.mark.slow
def test_a_resumed_run_is_pooled_unless_it_was_changed_on_the_way():
    run("train", "-m", *TINY, "seed=0,1,2", "trainer.pause_at=2", "label=same", "output=runs")
    run("train", "resume=runs/2", "optim.lr=0.002", "trainer.pause_at=3")
    run("train", "-m", "resume=runs/*", "optim.lr=0.001")
    run("eval", "-m", "checkpoint=runs/*", "output=evals")
    assert seeds_by_row() == {"same (evals/0)": "2", "same (evals/2)": "1"}


def test_a_table_has_an_input_row_its_best_figures_in_bold_and_no_absolute_path(dataset):
    run("eval", "-m", "method=yang,malus", f"data.root={dataset}", "output=evals")
    run("compare", f"evals={Path('evals').resolve()}", "against=Input", "output=out")
    malus = json.loads(Path("evals/1/metrics.json").read_text())
    markdown, latex = (Path(f"out/table.{end}").read_text("utf-8") for end in ("md", "tex"))
    header, _, of_input, of_yang, of_malus = markdown.splitlines()[:5]
    assert header == "| Method | T PSNR | T SSIM | R PSNR | R SSIM | Gain (dB) |"
    assert of_input.startswith(f"| Input | {malus['input']['psnr']:.2f} |") and "*" not in of_yang
    assert f"| **{malus['transmission']['psnr']:.2f}** |" in of_malus
    assert rf"\textbf{{{malus['transmission']['psnr']:.2f}}}" in latex
    assert f"3 images of {dataset.name}/test," in markdown


def test_the_user_names_and_orders_rows_and_picks_the_images(dataset):
    run("eval", "-m", "method=yang,malus,min_angle", f"data.root={dataset}", "output=evals")
    rows = "rows={w/o it: Malus minimum, M: Input, Theirs: evals/0}"
    run("compare", "evals=evals", rows, "against=Theirs", "images=[p3]", "output=out")
    table = list(csv.DictReader(Path("out/table.csv").read_text().splitlines()))
    assert [row["method"] for row in table] == ["w/o it", "M", "Theirs"] and not table[2]["gain"]
    malus = json.loads(Path("evals/1/metrics.json").read_text())["transmission"]["psnr"]
    assert float(table[0]["transmission_psnr"]) == pytest.approx(malus)
    shown, mixed = load_image("out/sheet.png"), load_image("evals/1/pictures/p3.png")[:, :48]
    assert np.median(abs(shown[24:72, :48].astype(int) - mixed)) == 0
    assert "Malus minimum; " in refusal("compare", "evals=evals", "rows.All=evals")
    assert "such as p1" in refusal("compare", "evals=evals", "images=p9")


def test_test_sets_stand_side_by_side_with_each_models_cost(dataset):
    own = f"model._target_={__name__}.OneLayer", "~model.width", "loss=log_mse", "label=ours"
    run("train", "experiment=smoke", *own, f"data.root={dataset}", "output=run")
    named = f"model_class={__name__}.OneLayer"
    run("eval", "-m", "checkpoint=run", named, "split=test,val", "output=evals/a")
    run("eval", "method=malus", f"data.root={dataset}", "split=val", "output=evals/b")
    run("compare", "evals=evals", "output=out")
    _, ours, malus = csv.DictReader(Path("out/table.csv").read_text().splitlines())
    assert (ours["seeds"], ours["parameters"], malus["flops"]) == ("1", "36", "")
    assert int(ours["flops"]) == 2 * 36 * 48 * 48
    for number, split in enumerate(("test", "val")):
        scores = json.loads(Path(f"evals/a/{number}/metrics.json").read_text())["transmission"]
        key = f"{dataset.name}/{split}: transmission_psnr"
        assert float(ours[key]) == pytest.approx(scores["psnr"]) and bool(malus[key]) == number
    assert rf"\multicolumn{{5}}{{c}}{{{dataset.name}/val}}" in Path("out/table.tex").read_text()


class OneLayer(torch.nn.Conv2d):
    def __init__(self):
        super().__init__(4, 1, 3, padding=1, bias=False)

    def forward(self, planes):
        return Separation(super().forward(planes))


def test_the_inset_shows_the_reflection_at_full_resolution():
    truth = torch.full((1, 1, 800, 1200), 0.2)
    mixed = truth.clone()
    mixed[..., 500:700, 150:450:2] = 0.8
    frames = Frames(mixed[:, :, None].expand(-1, -1, 4, -1, -1))
    batch = Batch(frames, {"transmission": truth}, torch.ones_like(truth), ["stripes"])
    corner, strip = inset(Separation(truth), batch)
    assert corner == (5 / 8, 1 / 8) and strip.shape == (3, 200, 900)
    assert (strip[..., :300:2] > strip[..., 1:300:2]).all() and not np.ptp(strip[..., 300:])
