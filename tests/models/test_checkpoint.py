import os
from pathlib import Path

import pytest
import torch

import polrr
from polrr import UserError
from tests.helpers import random_planes

FORMAT_1 = Path(__file__).with_name("format_1.pt")


def altered(**changes):
    torch.save(torch.load(FORMAT_1, weights_only=True) | changes, "altered.pt")
    return "altered.pt"


def test_a_checkpoint_of_format_1_opens_and_gives_what_it_always_gave():
    transmission, reflection = polrr.load(FORMAT_1, precision="fp32")(random_planes(1, 4, 20, 24))
    found = [
        float(value)
        for layer in (transmission, reflection)
        for value in (layer.mean(), layer.std())
    ]
    assert found == pytest.approx([-0.42845, 0.42735, -0.0086115, 0.10412], rel=1e-3)


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


def test_pickled_code_does_not_run():
    with pytest.raises(UserError, match="Python objects"):
        polrr.load(altered(label=Trap()))
    assert not Path("sprung").exists()


@pytest.mark.parametrize("name", ["trap.Model", "os.mkdir", "polrr.models.vgg.torch.nn.Identity"])
def test_a_stored_class_name_is_not_imported(name, monkeypatch, tmp_path):
    Path("trap.py").write_text("import os; os.mkdir('sprung')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match="outside polrr"):
        polrr.load(altered(architecture={"_target_": name, "path": "sprung"}))
    assert not Path("sprung").exists()


@pytest.mark.parametrize("kept", [0, 10, 50_000])
def test_truncated(kept):
    Path("cut.pt").write_bytes(FORMAT_1.read_bytes()[:kept])
    with pytest.raises(UserError, match=r"cut.pt is .*corrupt"):
        polrr.load("cut.pt")


def test_other_damage_is_named():
    weights = torch.load(FORMAT_1, weights_only=True)["model"]
    name = "f.stem.bias"
    cases = {
        "newer polrr": {"format_version": 999},
        "not a polrr checkpoint": {"architecture": None},
        "do not fit": {"model": {key: value for key, value in weights.items() if key != name}},
        "NaN": {"model": weights | {name: weights[name] * torch.nan}},
    }
    for message, changes in cases.items():
        with pytest.raises(UserError, match=message):
            polrr.load(altered(**changes))
