"""Seeded inputs and small conveniences that the tests share."""

import multiprocessing
import os
import shlex
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from polrr import Separation
from polrr.camera import Camera
from polrr.commands.dispatch import main
from polrr.polarization.mosaic import join_mosaic
from polrr.simulation.glass import GlassSettings
from polrr.simulation.sensor import SensorSettings
from polrr.simulation.settings import SceneSettings
from polrr.simulation.simulator import simulate
from polrr.simulation.sources import SceneSource

CHECKOUT = Path(__file__).parents[1]
REFERENCE = Path(os.environ.get("POLRR_REFERENCE_DATA", CHECKOUT.parent / "shared")).resolve()
needs_reference = pytest.mark.skipif(
    not REFERENCE.is_dir(), reason="no reference data: $POLRR_REFERENCE_DATA is not a folder"
)
# The quickest run that still has real data, augmentation and validation.
TINY = (
    "experiment=smoke",
    "model=stokes",
    "model.width=4",
    "model.grid=8",
    "loss=log_mse",
    "device=cpu",
)
# The same with the two classes below: a term that stored pairs skip, and a discriminator.
SENSOR = (
    *("experiment=smoke", "model._target_=tests.helpers.SensorNet", "~model.width"),
    *("loss=log_mse", "device=cpu", "precision=fp32"),
    "loss.g={_target_:polrr.losses.MSELoss,inputs:[glass,true_absent],weight:1,optional:true}",
    "loss.d={_target_:tests.helpers.Critic,compare:transmission,weight:0.1}",
)


class SensorNet(nn.Module):
    sensor_resolution = True

    def __init__(self):
        super().__init__()
        self.share = nn.Parameter(torch.tensor(0.5))
        self.glass = nn.Parameter(torch.zeros(1, 3, 3))

    def forward(self, frames):
        mixed = F.interpolate(frames.intensity(), frames.sensor_size)
        glass = self.glass.expand(len(mixed), -1, -1, -1)
        return Separation(self.share * mixed, (1 - self.share) * mixed, glass=glass)


class Critic(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Conv2d(1, 1, 3)

    def forward(self, estimate, truth, mask):
        return F.softplus(-self.layer(estimate)).mean()

    def own_loss(self, estimate, truth, mask):
        return (F.softplus(self.layer(estimate)) + F.softplus(-self.layer(truth))).mean()


def run(*arguments):
    main([str(each) for each in arguments])


def start(*arguments, **environment):
    """Run a command in another process, forked from one that has already imported everything."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(
        ["polrr.commands.train", "polrr.commands.launch", "torch._dynamo", "pytest"]
    )
    process = context.Process(target=_run_on_one_thread, args=(arguments, environment), daemon=True)
    process.start()
    return process


def _run_on_one_thread(arguments, environment):
    os.environ.update(environment)
    torch.set_num_threads(1)
    run(*arguments)


def refusal(*arguments):
    """The message of a command that must fail as a user's mistake does."""
    with pytest.raises(SystemExit) as stop:
        run(*arguments)
    assert str(stop.value.code).startswith("error: ")
    return stop.value.code


def printed_command(capsys):
    """The arguments of the command that polrr printed last."""
    return shlex.split(capsys.readouterr().out.splitlines()[-1])[1:]


def random_planes(*shape, seed=0):
    return 0.9 * torch.rand(shape, generator=torch.Generator().manual_seed(seed))


@cache
def scene_bank(count, side, first_seed=0):
    return SceneSource(SceneSettings(), Camera()).bank(range(first_seed, first_seed + count), side)


def simulate_pairs(*arguments):
    """The angle planes of M and of R on a mono sensor."""
    views = simulate(*arguments)
    return views.shoot_mixture().samples[:, 0], views.shoot_reflection().samples[:, 0]


def pairs(count, side=96, **glass):
    """M and R, `(count, 4, side, side)`, each pair from two scenes of its own."""
    settings = GlassSettings(**{"strength": (0.4, 1.5), "partial": 0.0, **glass})
    bank = scene_bank(2 * count, side)
    made = [
        simulate_pairs(bank[2 * i : 2 * i + 2], [i], (side, side), settings, SensorSettings())
        for i in range(count)
    ]
    return tuple(torch.cat(layer) for layer in zip(*made, strict=True))


def twelve_bits(planes):
    """A `(4, H, W)` view as a low-aligned mosaic."""
    return (join_mosaic(planes).clamp(0, 1) * 4095).round().numpy().astype(np.uint16)


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imencode(path.suffix.lower(), image)[1].tofile(path)
    return path


def save_planes(path, planes):
    return save(path, twelve_bits(planes) * 16)


def load_image(path):
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)


def write_pairs(folder, mixed, reflection):
    for index, layers in enumerate(zip(mixed, reflection, strict=True)):
        for name, planes in zip(("Mixed", "Reflection"), layers, strict=True):
            save_planes(folder / name / f"p{index + 1}.png", planes)
    return folder


def write_polargb(root):
    """A small copy of PolaRGB's layout. One scene's name is under both easy/ and hard/."""
    views = {"train/easy": {"1": 2, "2": 2}, "train/hard": {"2": 2, "10": 2}}
    views["test"] = {"1": 3, "07": 1}
    rng = np.random.default_rng(0)

    def picture():
        return cv2.resize(rng.uniform(0, 160, (9, 11, 3)), (44, 35))

    for part, scenes in views.items():
        for scene, count in scenes.items():
            truth = picture()
            save(root / part / "gt" / scene / "0042_rgb.png", truth.round().astype(np.uint8))
            for view in range(count):
                reflection = picture() * (view + 1) / 3
                shares = {"000": 0.9, "045": 0.6, "090": 0.1, "135": 0.4}
                images = {key: (truth + x * reflection).clip(0, 255) for key, x in shares.items()}
                images["rgb"] = np.mean([each.round() for each in images.values()], axis=0)
                for key, image in images.items():
                    file = root / part / "input" / scene / f"{view:03}_{key}.png"
                    save(file, image.round().astype(np.uint8))
    return root


def weights_of(run_folder, name="last.pt"):
    return torch.load(Path(run_folder, "checkpoints", name), weights_only=True)["model"]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def adversarial_recipe(name, root):
    """Four steps of a baseline and its discriminator, both tiny."""
    own = {"zhang": [], "errnet": ["model.blocks=1"], "bdn": ["model.depth=4"]}[name]
    sizes = "model.width=4", "loss.adversarial.width=4", "augment.crop=16", "trainer.max_steps=4"
    return f"experiment={name}", f"data.root={root}", "vgg=random", "device=cpu", *sizes, *own


def trained_state(run_folder):
    """The model's weights, and those of the loss."""
    training = torch.load(Path(run_folder, "checkpoints/last.pt"))["training"]
    return weights_of(run_folder), training["loss_weights"]
