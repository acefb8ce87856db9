"""Every recipe, and every command that takes a device, on a pretended GPU."""

from pathlib import Path

import pytest
import skimage.data
import torch
import torch._dynamo  # Optimizers import it, which is slow under the pretence.
from torch.nn import functional as F

import polrr
from polrr.commands.dispatch import config_folder
from polrr.losses import PixelLoss
from polrr.training.trainer import Trainer
from tests.helpers import pairs, run, save, twelve_bits
from tests.pretend_device import pretend

pytestmark = pytest.mark.slow

EXPERIMENTS = sorted(path.stem for path in (config_folder() / "experiment").glob("*.yaml"))
METHODS = sorted(path.stem for path in (config_folder() / "method").glob("*.yaml"))
SMALL = "vgg=random", "trainer.max_steps=3", "data.batch_size=2", "augment.crop=32"
SIMULATED = "data.scene_bank=2", "data.view_sides=[16]", "data.half_size_steps=0"
# The functions that make up a training step.
STEP = {"starting_at", "_step", "record"}


@pytest.fixture(params=["cuda", "mps"])
def device(request, monkeypatch):
    step = Trainer._step

    def forgetting_the_first(trainer, *arguments):
        """The first step may upload constants, which are then kept."""
        figures = step(trainer, *arguments)
        if trainer.progress.step == 1:
            device.waits.clear()
        return figures

    monkeypatch.setattr(Trainer, "_step", forgetting_the_first)
    with pretend(request.param) as device:
        yield device


def findings(device):
    waits = (each for each in device.waits if each.functions & STEP)
    return sorted({f"{each.where}: {each.what}" for each in (*device.faults, *waits)})


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_a_recipe_has_no_fault_and_its_steps_never_wait(device, experiment, dataset, polargb):
    data = f"data.root={polargb if experiment == 'polargb' else dataset}"
    narrow = [] if experiment in ("finetune", "polargb") else ["model.width=4"]
    narrow += ["loss.adversarial.width=4"] * (experiment in ("bdn", "errnet", "zhang"))
    run("train", f"experiment={experiment}", *SMALL, *SIMULATED, *narrow, data, "output=run")
    assert findings(device) == []


def test_deriving_the_fourth_angle_never_waits(device, dataset):
    run("train", "experiment=smoke", "ablation=three_inputs", *SMALL, f"data.root={dataset}")
    assert findings(device) == []


@pytest.mark.parametrize("form", ["mono", "colour", "stack"])
def test_simulation_muon_and_resuming(device, form):
    recipe = "experiment=stokes", "model.width=16", f"data.view_forms=[{form}]", "optim.average=0.9"
    held_out = "data.generated={val:1,test:0,height:16,width:16}"
    run("train", *recipe, *SMALL, *SIMULATED, held_out, "trainer.pause_at=2", "output=run")
    run("train", "resume=run")
    assert findings(device) == []


@pytest.mark.parametrize("camera", ["imx250mzr", "imx250myr"])
def test_predict_and_eval(device, dataset, camera):
    chosen = f"camera={camera}", "camera.checks=false"
    for method in METHODS:
        run("predict", f"method={method}", f"input={dataset}/test/Mixed/p1.png", *chosen)
    run("eval", f"data.root={dataset}", *chosen, "metrics=[ssim,lpips]", "vgg.weights=random")
    assert findings(device) == []


def test_a_stream(device):
    stream = polrr.Stream(device=device.kind)
    for planes in pairs(3)[0]:
        stream(twelve_bits(planes)).view()
    assert findings(device) == []


@pytest.mark.parametrize("choice", ["loss=exclusion", "loss=pncc", "shares=[0.7,0.3]"])
def test_decompose(device, choice):
    save(Path("a.png"), skimage.data.camera())
    run("decompose", "first=a.png", "second=a.png", "side=32", "steps=2", "vgg=random", choice)
    assert findings(device) == []


PLANTED = {
    "mixes devices": lambda x: x + torch.ones(x.shape),
    "NumPy cannot see": lambda x: x + 0 * float(x.detach().numpy().sum()),
    "another device": lambda x: x + torch.rand(1, generator=torch.Generator(), device=x.device),
    "upload": lambda x: x + torch.ones(1).to(x.device),
    "local_scalar": lambda x: x if x.sum() > 0 else -x,
    "no float64": lambda x: x.double().float(),
    "regions of one size": lambda x: x + F.adaptive_avg_pool2d(x, 3).sum(),
}


@pytest.mark.parametrize("fault", PLANTED)
@pytest.mark.parametrize("device", ["mps"], indirect=True)
def test_a_planted_fault_is_caught(device, monkeypatch, dataset, fault):
    monkeypatch.setattr(PixelLoss, "forward", lambda _, x, *rest: PLANTED[fault](x).mean())
    line = "experiment=smoke", "model.layers=[]", "without=[feature_t,feature_r,pncc]"
    run("train", *line, *SMALL, f"data.root={dataset}")
    assert any(fault in each for each in findings(device))
