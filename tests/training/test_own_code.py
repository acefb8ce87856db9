"""A run remembers the user's code."""

import csv
import sys
from pathlib import Path

import pytest

import polrr
from polrr.utils.source_code import code_digest, own_files
from tests.helpers import run

FILES = {
    "lab/__init__.py": "",
    "lab/unused.py": "",
    "lab_constants.py": "SHARE = 0.5\n",
    "lab/blocks.py": "from lab_constants import SHARE\n",
    "lab/net.py": """
import torch
from polrr import Separation
from . import blocks

class Net(torch.nn.Conv2d):
    def __init__(self):
        super().__init__(4, 1, 1)

    def forward(self, planes):
        return Separation(blocks.SHARE * planes[:, :1] + 0.01 * super().forward(planes))
""",
}
OWN = "experiment=smoke", "model._target_=lab.net.Net", "~model.width", "loss=log_mse"


def write(name, text):
    """As if before a new process."""
    Path(name).write_text(text)
    for module in [each for each in sys.modules if each.partition(".")[0].startswith("lab")]:
        del sys.modules[module]


@pytest.fixture(autouse=True)
def _lab(_isolated, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("lab").mkdir()
    for name, text in FILES.items():
        write(name, text)
    monkeypatch.syspath_prepend(tmp_path)


def test_the_digest_follows_imports_and_ignores_comments_and_docstrings():
    files = own_files("lab.net")
    assert set(files) == {"lab", "lab.net", "lab.blocks", "lab_constants"}
    before = code_digest(files.values())
    write("lab_constants.py", '"""Words."""\r\nSHARE = (0.5)  # More words.\r\n')
    assert code_digest(files.values()) == before
    write("lab_constants.py", "SHARE = 0.25\n")
    assert code_digest(files.values()) != before


def test_runs_of_edited_code_are_not_pooled_and_an_old_checkpoint_says_so(capsys, caplog):
    def train_and_score(seed):
        run("train", *OWN, "trainer.max_steps=1", "label=a", f"seed={seed}", f"output=runs/{seed}")
        run("eval", f"checkpoint=runs/{seed}", "model_class=lab.net.Net", f"output=evals/{seed}")

    train_and_score(0)
    write("lab_constants.py", "SHARE = 0.25\n")
    train_and_score(1)
    assert "has changed" not in capsys.readouterr().err
    run("eval", "checkpoint=runs/0", "model_class=lab.net.Net", "output=evals/2")
    [copy] = Path("runs/0/code").iterdir()
    assert f"code/{copy.name}" in capsys.readouterr().err
    run("compare", "evals=evals", "pictures=0", "output=out")
    rows = csv.DictReader(Path("out/table.csv").read_text().splitlines())
    labels = [row["method"] for row in rows]
    assert labels == ["Input", "a (evals/0)", "a (evals/1)", "a (edited code)"]

    # With the copy first on the path, the checkpoint is what it was.
    sys.path.insert(0, str(copy.resolve()))
    write("lab/unused.py", "")
    caplog.clear()
    polrr.load("runs/0", model_class="lab.net.Net")
    assert sys.modules["lab_constants"].SHARE == 0.5 and not caplog.messages
