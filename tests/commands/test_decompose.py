import json
from pathlib import Path

import numpy as np
import pytest
import skimage.data
import torch

from polrr.studies.double_dip import imbalance
from tests.helpers import load_image, refusal, run, save


def scores():
    return json.loads(Path("out/scores.json").read_text())


def images(*names):
    return [load_image(f"out/{name}.png") / 65535 for name in names]


@pytest.fixture
def photographs():
    save(Path("a.png"), skimage.data.camera())
    save(Path("b.png"), skimage.data.astronaut())
    return "first=a.png", "second=b.png", "side=32"


@pytest.mark.parametrize("loss", ["exclusion", "pncc"])
def test_the_layers_sum_to_the_mixture_and_share_its_mean(photographs, loss):
    run("decompose", *photographs, f"loss={loss}", "vgg=random", "steps=4", "output=out")
    mixture, first, second = images("mixture", "layer_1", "layer_2")
    assert np.median(abs(first + second - mixture)) < 1e-4
    assert first.mean(axis=(0, 1)) == pytest.approx(second.mean(axis=(0, 1)), abs=2e-3)
    assert scores()["psnr"] == max(scores()["orders"]) > min(scores()["orders"])


def test_two_given_mixtures_give_what_the_made_ones_did(photographs):
    run("decompose", *photographs, "shares=[0.7,0.3]", "steps=3", "output=out")
    made = images("layer_1", "layer_2")
    Path("out").rename("made")
    given = "input=made/mixture.png", "other_input=made/other_mixture.png"
    run("decompose", *given, "steps=3", "output=out")
    np.testing.assert_allclose(images("layer_1", "layer_2"), made, atol=2e-3)


@pytest.mark.slow
def test_two_textures_come_apart():
    y, x = np.mgrid[:256, :256] / 256
    waves = 0.5 + 0.4 * np.sin(2 * np.pi * (7 * x + 3 * y + 0.3 * np.sin(9 * y)))
    dots = np.where((6 * x % 1 - 0.5) ** 2 + (6 * y % 1 - 0.5) ** 2 < 0.11, 0.85, 0.25)
    for name, texture in {"a.png": waves, "b.png": dots}.items():
        save(Path(name), (255 * texture).astype(np.uint8))
    run("decompose", "first=a.png", "second=b.png", "side=64", "steps=1000", "output=out")
    assert scores()["psnr"] > scores()["even_split"] + 3


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("first=a.png", "first= and second="),
        ("input=a.png shares=[0.7,0.3]", "first= and second= to mix"),
        ("first=a.png second=b.png shares=[0.5,0.5]", "two different"),
        ("first=a.png second=b.png other_input=b.png", "other_input"),
        ("input=a.png other_input=small.png", "differ in size"),
        ("input=small.png", "under 32 pixels"),
        ("input=a.png balance=-1", "balance=-1"),
    ],
)
def test_refusals(photographs, line, message):
    save(Path("small.png"), skimage.data.camera()[:20])
    assert message in refusal("decompose", *line.split())


def test_imbalance_objects_to_a_flat_layer_and_to_layers_that_take_turns():
    across = (torch.arange(37.0) % 2).expand(1, 37, 37)
    down, left = across.mT, (torch.arange(37) < 18).float()
    mixture = across + down
    assert imbalance(torch.stack([across, down])) == 0
    assert imbalance(torch.stack([mixture, 0 * mixture])) > 0.2
    assert imbalance(torch.stack([left * mixture, (1 - left) * mixture])) > 0.2
    assert imbalance(torch.stack([across.lerp(down, left), down.lerp(across, left)])) > 0.1
