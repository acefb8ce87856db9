import csv
import json
import shutil
from pathlib import Path

import pytest
import torch
from omegaconf import OmegaConf

import polrr
from polrr.commands.dispatch import config_folder
from polrr.studies.benchmark import live
from polrr.studies.benchmark.workloads import Case
from tests.helpers import run

pytestmark = pytest.mark.slow


def test_a_case_is_timed_beside_its_baseline_with_the_same_allocator():
    parent_gigabytes = torch.ones(1_500_000_000, dtype=torch.uint8).numel() / 1e9
    settings = "frame_sizes=[[32,32]]", "repeats=1", "precision=fp32"
    run("benchmark", "tasks=[loader]", *settings, "output=out")
    decode, cache = csv.DictReader(Path("out/benchmark.csv").read_text().splitlines())
    assert (decode["variant"], decode["speedup"], cache["variant"]) == ("decode", "1.0", "cache")
    assert decode["tuned_allocator"] == cache["tuned_allocator"]
    assert 0.1 < float(cache["peak_gb"]) < parent_gigabytes


@pytest.mark.parametrize("variant", ["plain", "two_stage"])
def test_the_work_runs_on_both_sides(dataset, variant):
    shutil.copytree(dataset, "set")
    model = {"_target_": "polrr.models.TwoStage", "width": 1}
    loss = OmegaConf.to_container(OmegaConf.load(config_folder() / "loss/paper.yaml"), resolve=True)
    for task in ("step", "frame", "eval"):
        [call], _ = Case(task, variant, 16, 16, "cpu", "fp32", model, loss, "set").work()
        call()
    [scores] = Path("set").glob("*/metrics.json")
    assert json.loads(scores.read_text())["count"] == 3


@pytest.mark.parametrize("bits", [8, 12])
def test_every_live_variant_gives_an_image_of_the_frames_size(monkeypatch, tmp_path, bits):
    monkeypatch.setattr(live, "SCENE_SIDE", 32)
    path, camera = tmp_path / "a.npy", polrr.Camera(bayer="RGGB")
    live.write_panorama(path, "colour", 64, 96)
    for variant in live.VARIANTS:
        for call in live.live_work(variant, path, 96, bits, camera, polrr.load())[:2]:
            assert getattr(result := call(), "transmission", result).shape == (64, 96, 3)
