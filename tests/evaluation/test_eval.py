import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import polrr
from polrr.evaluation.metrics import psnr, ssim
from tests.helpers import REFERENCE, load_image, needs_reference, random_planes, refusal, run, save


def scored(*arguments, output="out"):
    run("eval", *arguments, f"output={output}")
    return json.loads(Path(output, "metrics.json").read_bytes())


@given(st.integers(7, 40), st.integers(7, 40), st.sampled_from([1, 3]), st.sampled_from([1, 2]))
def test_metrics_equal_scikit_images(height, width, channels, data_range):
    truth, noise = random_planes(2, channels, 1, height, width, seed=height)
    estimate = 0.8 * truth + 0.2 * noise
    images = truth[:, 0].double().numpy(), estimate[:, 0].double().numpy()
    expected = structural_similarity(*images, data_range=data_range, channel_axis=0)
    assert ssim(estimate, truth, data_range) == pytest.approx(expected, abs=1e-5)
    assert psnr(estimate, truth) == pytest.approx(
        peak_signal_noise_ratio(*images, data_range=1), abs=1e-4
    )


@pytest.mark.parametrize(
    ("protocol", "side", "data_range"), [("standard", 48, 1), ("authors", 32, 2)]
)
def test_protocols(dataset, protocol, side, data_range):
    metrics = scored("method=identity", f"data.root={dataset}", f"protocol={protocol}")
    expected = []
    for file in (dataset / "test/Mixed").iterdir():
        mixed, reflection = (
            polrr.read(path)[0, :, :side, :side].numpy()
            for path in (file, dataset / "test/Reflection" / file.name)
        )
        images = np.maximum(mixed - reflection, 0).mean(0), mixed.mean(0)
        expected.append(
            [
                peak_signal_noise_ratio(*images, data_range=1),
                structural_similarity(*images, data_range=data_range),
            ]
        )
    assert (metrics["protocol"], metrics["count"], metrics["reflection"]) == (protocol, 3, None)
    assert list(metrics["input"].values()) == pytest.approx(np.mean(expected, axis=0), abs=1e-4)
    assert metrics["transmission"] == metrics["input"]


@needs_reference
@pytest.mark.parametrize(
    ("method", "known"), [("identity", 18.51), ("min_angle", 25.62), ("malus", 26.45)]
)
def test_known_scores_on_real_scene_mixtures(method, known):
    metrics = scored(f"method={method}", f"data.root={REFERENCE / 'mixtures'}")
    assert metrics["transmission"]["psnr"] == pytest.approx(known, abs=0.01)


def test_the_report_is_self_contained_and_names_stay_text(dataset):
    shutil.copytree(dataset / "test", "set/test")
    for file in Path("set").glob("*/*/p1.png"):
        file.rename(file.with_name("=1+1&lt.png"))
    scored("method=malus", "data.root=set", "label=<script>")
    page = Path("out/report.html").read_text("utf-8")
    assert "<script>" not in page and "&lt;script&gt;" in page and "=1+1&amp;lt" in page
    assert page.count("src=") == page.count('src="data:image/png') == 3
    assert "'=1+1&lt" in [
        row[0] for row in csv.reader(Path("out/per_image.csv").read_text().splitlines())
    ]
    assert "already exists" in refusal("eval", "method=malus", "data.root=set", "output=out")


def test_what_predict_wrote_scores_like_the_method(dataset):
    run("predict", "method=malus", f"input={dataset}/test/Mixed", "output=layers")
    stored = scored("predictions=layers", f"data.root={dataset}")
    direct = scored("method=malus", f"data.root={dataset}", output="direct")
    for layer in ("transmission", "reflection"):
        assert stored[layer] == pytest.approx(direct[layer], abs=1e-3)


def test_saved_layers_score_like_the_method(dataset):
    direct = scored("method=malus", f"data.root={dataset}", "save_layers=true", output="direct")
    stored = scored("predictions=direct/layers", f"data.root={dataset}")
    for layer in ("transmission", "reflection"):
        assert stored[layer] == pytest.approx(direct[layer], abs=1e-3)


@pytest.mark.parametrize("bits", [8, 16])
def test_exported_inputs_score_as_the_input_but_only_if_their_coding_is_given(dataset, bits):
    data = f"data.root={dataset}"
    run("inputs", data, f"bits={bits}", "output=theirs")
    assert "coding=gamma" in refusal("eval", "predictions=theirs", data)
    metrics = scored("predictions=theirs", "coding=gamma", data)
    assert metrics["transmission"]["psnr"] == pytest.approx(metrics["input"]["psnr"], abs=0.02)

    save(Path("theirs/p2.png"), load_image("theirs/p2.png")[:40])
    assert "p2.png is 48x40" in refusal("eval", "predictions=theirs", "coding=gamma", data)
    Path("theirs/p2.png").unlink()
    assert "no images named p2_transmission or p2" in refusal(
        "eval", "predictions=theirs", "coding=gamma", data
    )


def test_exported_angles_read_back_as_a_stack(dataset):
    run("inputs", f"data.root={dataset}", "form=three_angles", "coding=linear", "output=theirs")
    found, original = polrr.read("theirs/p1_045.png"), polrr.read(dataset / "test/Mixed/p1.png")
    assert (found - original)[:, :3].abs().max() < 1e-6
