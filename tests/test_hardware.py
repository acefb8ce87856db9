"""Choosing a device and a precision, with PyTorch's and the driver's answers made up."""

import shutil
from functools import cache

import pytest
import torch

from polrr.utils import hardware
from polrr.utils.errors import UserError
from polrr.utils.hardware import choose_device, describe_device, uses_bf16
from tests.helpers import TINY, random_planes, run, save_planes

CPU = torch.device("cpu")


@pytest.fixture(autouse=True)
def _undecided(monkeypatch):
    for name in ("CUDA_VISIBLE_DEVICES", "ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA"):
        monkeypatch.delenv(name, raising=False)
    for name in ("_best_device", "has_fast_bf16"):
        monkeypatch.setattr(hardware, name, cache(getattr(hardware, name).__wrapped__))


@pytest.fixture
def machine(monkeypatch):
    def set_up(has_driver, cards):
        monkeypatch.setattr(shutil, "which", lambda name: name if has_driver else None)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(cards))
        monkeypatch.setattr(torch.cuda, "device_count", lambda: cards)
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: "Card")

    return set_up


def test_a_card_that_pytorch_cannot_use_is_mentioned_once(machine, caplog):
    machine(has_driver=True, cards=0)
    with pytest.raises(UserError, match=r"device=cuda: .*pytorch.org"):
        choose_device("cuda")
    assert choose_device("cpu") == CPU and not caplog.messages
    assert choose_device() == choose_device() == CPU
    (warning,) = caplog.messages
    assert "pytorch.org" in warning


def test_a_usable_card_is_taken_and_named(machine, caplog):
    machine(has_driver=True, cards=1)
    assert choose_device() == torch.device("cuda")
    assert describe_device(choose_device("cuda:0"), "fp32") == "cuda:0 (Card, fp32)"
    assert not caplog.messages
    with pytest.raises(UserError, match="no such device"):
        choose_device("cuda:1")


@pytest.mark.parametrize("hidden", [False, True])
def test_no_card_or_one_hidden_on_purpose_gets_no_warning(machine, monkeypatch, caplog, hidden):
    machine(has_driver=hidden, cards=0)
    if hidden:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_device() == CPU and not caplog.messages


@pytest.mark.parametrize(
    ("native", "limit", "expected"),
    [
        (True, {}, True),
        (False, {}, False),
        (True, {"ONEDNN_MAX_CPU_ISA": "AVX2"}, False),
        (True, {"DNNL_MAX_CPU_ISA": "avx512_core_vnni"}, False),
        (True, {"ONEDNN_MAX_CPU_ISA": "AVX512_CORE_BF16"}, True),
    ],
)
def test_auto_takes_bf16_only_where_it_is_not_emulated(monkeypatch, native, limit, expected):
    capabilities = {"avx512_bf16": native, "amx_bf16": True}
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities, raising=False)
    monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: True)
    for name, value in limit.items():
        monkeypatch.setenv(name, value)
    assert uses_bf16(CPU, "auto") == expected
    assert describe_device(CPU, "auto").endswith("bf16)" if expected else "fp32)")


def test_commands_name_their_device_and_precision(dataset, tmp_path, capsys):
    picture = save_planes(tmp_path / "a.png", random_planes(4, 1, 1).expand(4, 48, 48))
    for line in (
        ("train", *TINY, f"data.root={dataset}", "trainer.max_steps=1"),
        ("eval", "method=malus", f"data.root={dataset}", "device=cpu"),
        ("predict", f"input={dataset / 'test/Mixed/p1.png'}", "device=cpu"),
        ("decompose", f"input={picture}", "loss=exclusion", "steps=1", "device=cpu"),
    ):
        run(*line, "precision=fp32")
        assert f"on {describe_device(CPU, 'fp32')}" in capsys.readouterr().out
