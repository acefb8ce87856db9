from pathlib import Path

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf

import polrr
from polrr import Camera
from polrr.commands.dispatch import config_folder
from polrr.polarization.stokes import degree_and_angle, stokes
from polrr.simulation import sets
from polrr.simulation.glass import GlassSettings
from polrr.simulation.sensor import FORMS, FULL_WELL, SensorSettings
from polrr.simulation.settings import SimulationSettings
from polrr.simulation.simulator import simulate
from tests.helpers import (
    TINY,
    pairs,
    refusal,
    run,
    save,
    save_planes,
    scene_bank,
    simulate_pairs,
    snapshot,
)

UNPOLARIZED = torch.tensor([1.0, 0, 0]).view(3, 1, 1).expand(2, 3, 3, 8, 8)
FLAT = {"near_normal": 0.0, "curved": 0.0, "partial": 0.0, "coated": 0.0, "field_of_view": (1, 2)}
SMALL = ("train=2", "val=1", "test=1", "height=24", "width=32")


def flat_pairs(sensor=None, **glass):
    sensor = sensor or SensorSettings(imbalance=0)
    return simulate_pairs(UNPOLARIZED, range(8), (32, 32), GlassSettings(**FLAT | glass), sensor)


def mean_state(planes):
    return degree_and_angle(stokes(planes.mean(dim=(2, 3), keepdim=True)))


def test_scenes_are_physical():
    bank = scene_bank(24, 48).float()
    assert (bank[:, :, 1:].norm(dim=2) <= bank[:, :, 0]).all() and (bank[:, :, 0] > 0).all()


def test_a_pair_depends_on_its_own_seed_alone():
    settings = (32, 40), GlassSettings(), SensorSettings()
    together = simulate_pairs(scene_bank(4, 48), [3, 4, 5], *settings)[0]
    alone = simulate_pairs(scene_bank(4, 48), [4], *settings)[0]
    assert (together[1] - alone[0]).abs().max() <= 1.01 / 4095
    assert (together[0] - alone[0]).abs().mean() > 0.01


def test_near_brewsters_angle_r_is_polarized_and_t_is_across_it():
    mixed, reflection = flat_pairs(incidence=(56, 58))
    (r_degree, r_angle), (t_degree, t_angle) = (
        mean_state(reflection),
        mean_state(mixed - reflection),
    )
    assert r_degree.min() > 0.9 and t_degree.min() > 0.1 and t_degree.max() < 0.25
    assert (2 * (r_angle - t_angle)).cos().max() < -0.99


def test_near_normal_incidence_hardly_polarizes():
    assert mean_state(flat_pairs(incidence=(1, 5))[1])[0].max() < 0.03


def test_noise_is_shot_noise():
    planes = flat_pairs(incidence=(1, 2))[0]
    electrons = planes.mean(dim=(2, 3)) / planes.var(dim=(2, 3))
    assert float(electrons[planes.amax(dim=(2, 3)) < 1].mean()) == pytest.approx(FULL_WELL, rel=0.1)


@pytest.mark.parametrize(("eight_bit", "levels"), [(0, 4095), (1, 255)])
def test_quantization(eight_bit, levels):
    counts = flat_pairs(SensorSettings(eight_bit=eight_bit))[0] * levels
    assert (counts - counts.round()).abs().max() < 1e-3


def test_absent_glass_reflects_nothing():
    assert pairs(4, 48, absent=1.0)[1].max() == 0


def views_of(form, sensor=None, **glass):
    settings = GlassSettings(**glass), SensorSettings(**sensor or {})
    return simulate(scene_bank(8, 48), range(8), (32, 48), *settings, form)


@pytest.mark.parametrize("form", FORMS)
def test_the_truth_has_the_sensors_size_and_adds_up_to_the_shot(form):
    views = views_of(form, {"exposure": (0.2, 0.3), "black_level": 0.5}, window=0.5, water=0.5)
    frames, truth = views.shoot_mixture(), views.truth()
    assert truth["transmission"].shape == (8, frames.colours, *frames.sensor_size)
    means = (truth["transmission"] + truth["reflection"]).mean((2, 3))
    torch.testing.assert_close(frames.intensity().mean((2, 3)), means, rtol=0.05, atol=0)


def test_clipped_views_saturate_by_the_stated_share():
    samples = views_of("stack", {"clipped": 1}).shoot_mixture().samples
    shares = (samples == 1).float().mean((1, 2, 3, 4))
    assert shares.min() > 0.015 and shares.max() < 0.35


def test_a_window_reflects_only_where_its_glass_is():
    truth = views_of("mono", window=1).truth()
    covered = truth["glass"].mean((1, 2, 3))
    assert covered.min() > 0.03 and covered.max() < 0.8
    assert truth["reflection"][truth["glass"] == 0].max() == 0
    assert truth["reflection"][truth["glass"] == 1].min() > 0


@pytest.mark.parametrize(("form", "colours"), [("colour", 3), ("stack", 3), ("mono_stack", 1)])
def test_a_set_of_any_form_reads_back_with_no_settings(form, colours):
    run("simulate", *SMALL, f"form={form}", "output=set")
    assert polrr.read("set/test/Mixed").shape == (colours, 4, 24, 32)


def test_a_run_does_not_reuse_or_replace_the_set_of_another_simulator(monkeypatch, tmp_path):
    run("train", *TINY, "trainer.max_steps=1", "output=first")
    before = snapshot(tmp_path / "data/smoke")
    monkeypatch.setattr(sets, "simulator_digest", lambda: "changed")
    run("train", *TINY, "trainer.max_steps=1", "output=second")
    root = Path(OmegaConf.load("second/config.yaml").data.generated_root)
    assert root.name.startswith("smoke-") and (root / "train/Mixed/s00001.png").exists()
    assert snapshot(tmp_path / "data/smoke") == before


def test_a_set_is_seeded_can_be_finished_and_is_never_overwritten(tmp_path):
    run("simulate", *SMALL, "output=set")
    whole = snapshot(tmp_path / "set")
    Path("set/train/Transmission/s00002.png").unlink()
    run("simulate", *SMALL, "output=set")
    assert "other settings" in refusal("simulate", *SMALL, "seed=1", "output=set")
    assert "not empty" in refusal("simulate", *SMALL, "output=set/train")
    assert snapshot(tmp_path / "set") == whole
    assert len({content for path, content in whole.items() if path.suffix == ".png"}) == 12
    assert polrr.read("set/test/Mixed/s00001.png").shape == (1, 4, 24, 32)


@pytest.mark.parametrize("kind", ["photographs", "captures"])
def test_layers_can_come_from_the_users_files(tmp_path, kind):
    if kind == "photographs":
        save(tmp_path / "own/a.jpg", np.full((60, 80, 3), (90, 120, 150), np.uint8))
    else:
        save_planes(tmp_path / "own/a.png", torch.full((4, 40, 50), 0.3))
    scenes = f"simulation.scenes.{kind}=own", "simulation.scenes.procedural=0"
    run("simulate", *SMALL, *scenes, "simulation.glass.absent=1", "output=set")
    mixed = polrr.read("set/test/Mixed/s00001.png").mean(1)
    assert mixed.std() < 0.1 * mixed.mean()


@pytest.mark.parametrize(
    ("file", "defaults"), [("simulation/default", SimulationSettings), ("camera/imx250mzr", Camera)]
)
def test_yaml_and_python_have_the_same_defaults(file, defaults):
    merged = OmegaConf.merge(
        OmegaConf.structured(defaults), OmegaConf.load(config_folder() / f"{file}.yaml")
    )
    assert merged == OmegaConf.structured(defaults)


EVERYTHING = OmegaConf.to_container(OmegaConf.load(config_folder() / "simulation/everything.yaml"))


def test_all_the_light_that_is_simulated_is_physical():
    glass = GlassSettings(**EVERYTHING["glass"] | {"coated": 0, "polarized_scene": 0.5})
    views = simulate(scene_bank(24, 48), range(96), (24, 32), glass, SensorSettings(), "stack")
    for light in (views.transmitted, views.reflected):
        assert (light[:, :, 1:].norm(dim=2) <= light[:, :, 0] * 1.001 + 1e-6).all()


@pytest.mark.parametrize(
    ("kind", "degrees"), [({"layered": 1}, (0.2, 0.5)), ({"water": 1}, (0.02, 0.09))]
)
def test_each_further_surface_polarizes_t_more(kind, degrees):
    mixed, reflection = flat_pairs(incidence=(56, 58), **kind)
    degree = mean_state(mixed - reflection)[0]
    assert degrees[0] < degree.min() and degree.max() < degrees[1]


def test_small_panes_face_different_ways():
    glass = GlassSettings(**FLAT | {"panes": 1, "defocused": 0})
    views = simulate(UNPOLARIZED, range(16), (48, 48), glass, SensorSettings(), "mono_stack")
    covered = views.truth()["glass"].mean((1, 2, 3))
    assert covered.min() > 0.02 and covered.max() < 0.6
    polarized = views.reflected[:, 0, 1:].flatten(2)
    agreement = polarized.sum(2).norm(dim=1) / polarized.norm(dim=1).sum(1)
    assert (agreement < 0.9).sum() >= 6


def test_screens_are_polarized_and_belong_to_t():
    glass = GlassSettings(absent=1, screens=1)
    views = simulate(UNPOLARIZED, range(16), (48, 48), glass, SensorSettings(), "mono_stack")
    degree = views.transmitted[:, 0, 1:].norm(dim=1) / views.transmitted[:, 0, 0]
    assert views.reflected.abs().max() == 0
    assert degree.amax((1, 2)).min() > 0.05 and degree.max() > 0.85


def test_a_glossy_screen_adds_a_faint_layer_to_t_and_none_to_r():
    matte, glossy = (
        simulate(UNPOLARIZED, range(8), (48, 48), glass, SensorSettings(), "mono_stack")
        for glass in (GlassSettings(absent=1, screens=1, glossy_screens=x) for x in (0, 1))
    )
    added = (glossy.transmitted - matte.transmitted)[:, 0, 0]
    assert glossy.reflected.abs().max() == 0
    assert added.min() == 0 and added.amax((1, 2)).min() > 0 and added.max() <= 0.2


def test_what_lies_outside_a_users_mask_stays_in_t():
    views = views_of("stack", window=1)
    masked = views.masked()
    assert (masked.reflected[:, :, 0] * (masked.shoot_mixture().mask == 0)).max() == 0
    torch.testing.assert_close(
        masked.transmitted + masked.reflected, views.transmitted + views.reflected
    )


def test_the_truth_says_which_glass_is_seen_head_on():
    shares = [
        views_of("mono", **FLAT, incidence=x).truth()["head_on"].mean() for x in ((5, 20), (30, 60))
    ]
    assert shares == [1, 0]
