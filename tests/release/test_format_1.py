"""What polrr 0.1.0 wrote still opens.

The archive holds a simulated set, one recipe's evals for two seeds, and a third run of seed 0 that
was stopped at step 3 of 6, with its eval. The two finished runs' checkpoints are left out.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest
import torch

from tests.helpers import run


@pytest.fixture(autouse=True)
def _unpacked(_isolated):
    shutil.unpack_archive(Path(__file__).with_name("made_by_0_1.zip"))


def assert_scores_as(stored_eval, checkpoint):
    run("eval", f"checkpoint={checkpoint}", "data.root=data/smoke", "precision=fp32", "output=now")
    now, then = (json.loads(Path(x, "metrics.json").read_text()) for x in ("now", stored_eval))
    assert now["test_set"] == then["test_set"]
    for layer in ("transmission", "reflection", "input"):
        assert now[layer] == pytest.approx(then[layer], abs=0.01)


def test_its_checkpoint_scores_the_same():
    assert_scores_as("evals/interrupted", "runs/interrupted")


def test_its_interrupted_run_ends_where_its_undisturbed_run_did():
    run("train", "resume=runs/interrupted")
    stored = torch.load("runs/interrupted/checkpoints/last.pt")
    assert stored["step"] == 6
    assert_scores_as("evals/seed0", "runs/interrupted")


def test_its_evals_pool_their_seeds_and_compare_with_new_ones():
    run("eval", "method=malus", "data.root=data/smoke", "output=evals/z")
    run("compare", "evals=evals", "output=table")
    rows = csv.DictReader(Path("table/table.csv").read_text().splitlines())
    assert [row["seeds"] for row in rows] == ["1", "1", "2", "1"]  # The first is the input.
