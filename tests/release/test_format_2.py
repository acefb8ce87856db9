"""What polrr wrote at b73b8c7, in checkpoint format 2, still opens.

The archive holds a simulated set and three runs that were stopped at step 4 of 6. Each has an eval
of that step, and one of an undisturbed run's end. The paper's model also has one of another seed.
"""

import csv
import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import run


@pytest.fixture(autouse=True)
def _unpacked(_isolated):
    shutil.unpack_archive(Path(__file__).with_name("made_by_format_2.zip"))


def assert_scores_as(name, stage):
    checkpoint, output = f"runs/{name}/checkpoints/last.pt", f"now/{stage}"
    line = f"checkpoint={checkpoint}", "data.root=data/smoke", "precision=fp32", f"output={output}"
    run("eval", *line)
    folders = output, f"evals/{name}/{stage}"
    now, then = (json.loads(Path(each, "metrics.json").read_text()) for each in folders)
    assert now["test_set"] == then["test_set"]
    for layer in ("transmission", "reflection", "input"):
        assert now[layer] == pytest.approx(then[layer], abs=1e-3)


@pytest.mark.parametrize("name", ["paper", "stokes_net", "pane_net"])
def test_a_stopped_run_scores_the_same_and_ends_where_an_undisturbed_one_did(name):
    assert_scores_as(name, "stopped")
    run("train", f"resume=runs/{name}")
    assert_scores_as(name, "finished")


def test_a_run_that_is_resumed_now_is_pooled_with_the_seeds_of_then():
    run("train", "resume=runs/paper")
    assert_scores_as("paper", "finished")
    run("compare", "evals=[now,evals/paper/finished_seed1]", "output=table")
    rows = csv.DictReader(Path("table/table.csv").read_text().splitlines())
    assert [row["seeds"] for row in rows] == ["1", "2"]  # The first is the input.
