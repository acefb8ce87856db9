import pytest
import torch
import yaml
from omegaconf import OmegaConf
from torch import nn

from polrr.commands.dispatch import config_folder
from polrr.data.batch import Batch
from polrr.evaluation.metrics import psnr
from polrr.losses.objective import Objective
from polrr.losses.terms import parse_terms
from polrr.models import BDN, RP2PN, ReflectNet, Wen
from polrr.models.baselines.reflectnet import canonical_images
from polrr.models.separator import Separator
from polrr.polarization.frames import Frames
from tests.helpers import pairs, random_planes, run

SMALL = {
    "bdn": lambda vgg: BDN(width=8, depth=4),
    "wen": lambda vgg: Wen(width=8, depth=3),
    "reflectnet": lambda vgg: ReflectNet(width=8),
    "rp2pn": lambda vgg: RP2PN(vgg, width=8, depth=2, rounds=2),
}


def widths(module, kind=nn.Conv2d):
    return [each.out_channels for each in module.modules() if isinstance(each, kind)]


def test_default_widths_are_the_published_ones(vgg):
    with torch.device("meta"):
        bdn, wen, reflectnet, rp2pn = BDN(), Wen(), ReflectNet(), RP2PN(vgg)
    assert widths(bdn.first) == [64, 128, 256, 512, 512, 512, 512]
    assert widths(bdn.reflection) == widths(bdn.transmission) == [64, 128, 256, 512, 512]
    assert widths(wen) == [64, 128, 256, 512, 512, 512]
    assert widths(wen, nn.ConvTranspose2d) == [512, 512, 256, 128, 64, 1] * 3
    assert widths(reflectnet.stem) == [15]
    assert [block.opening.out_channels for block in reflectnet.down] == [32, 32, 64, 64, 128, 128]
    assert widths(reflectnet.up, nn.ConvTranspose2d) == [64, 64, 32, 32, 16]
    assert (rp2pn.rounds, rp2pn.hypercolumn.channels) == (3, 13 + 5 * 64)
    assert widths(rp2pn.f.encoder) == [64, 64, 128, 128, 256, 256, 512, 512]


@pytest.mark.parametrize("name", ["bdn", "wen", "reflectnet", "rp2pn"])
def test_an_experiment_leaves_its_network_at_the_defaults(capsys, name):
    run("train", f"experiment={name}", "--cfg", "job")
    model = yaml.safe_load(capsys.readouterr().out)["model"]
    assert {key: x.lower() for key, x in model.items()} == {"_target_": f"polrr.models.{name}"}


@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize("size", [(21, 34), (7, 8)])
def test_any_size_in_colour(vgg, name, size):
    result = Separator(SMALL[name](vgg)).eval()(Frames(random_planes(1, 3, 4, *size)))
    assert result.transmission.shape == result.reflection.shape == (1, 3, *size)
    assert result.transmission.isfinite().all()


@pytest.mark.slow
@pytest.mark.parametrize("name", SMALL)
def test_overfits_one_pair_with_its_own_loss(vgg, name):
    # Dimmed, so that the loss masks no pixel as overexposed.
    mixed, reflection = (0.9 * each[:, None] for each in pairs(1, 16))
    layers = {"mixed": mixed, "reflection": reflection, "transmission": mixed - reflection}
    settings = OmegaConf.load(config_folder() / f"loss/{name}.yaml")
    for term, change in {"feature_t": "conv1_1", "pncc": "conv1_1"}.items():
        if term in settings:
            settings[term].layers = change
    if "adversarial" in settings:
        settings.adversarial.width = 2
    terms = parse_terms(OmegaConf.to_container(settings, resolve=True))
    objective = Objective(terms, vgg, torch.device("cpu"), "fp32")
    batch = Batch.of_layers("", {k: Frames(x) for k, x in layers.items()}, objective.targets)
    model = Separator(SMALL[name](vgg), precision="fp32")
    optimizer = torch.optim.Adam([*model.parameters(), *objective.parameters()], 5e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 300)
    for _ in range(300):
        optimizer.zero_grad()
        objective(model(batch.frames), batch)[0].backward()
        optimizer.step()
        schedule.step()
    result = model(batch.frames)
    truth = batch.targets["transmission"]
    easy = max(psnr(guess, truth) for guess in (batch.frames.intensity(), truth.mean()))
    for key, layer in result.layers.items():
        assert psnr(layer.detach(), batch.targets[key]) > easy + 6


def test_canonical_images_follow_the_published_formula_and_have_no_singularity():
    planes = 0.3 + random_planes(1, 4, 16, 16).double() / 3
    i0, i45, i90, _ = planes[0]
    turn = torch.atan2(i0 + i90 - 2 * i45, i0 - i90) / 2
    folded = (turn + torch.pi / 4) % (torch.pi / 2) - torch.pi / 4
    swing = (i0 - i90) / (2 * (2 * folded).cos())
    expected = torch.stack([(i0 + i90) / 2 + swing, (i0 + i90) / 2 - swing])
    torch.testing.assert_close(canonical_images(planes)[0], expected)
    diagonal = torch.tensor([0.5, 0.75, 0.5, 0.25]).view(1, 4, 1, 1)
    assert canonical_images(diagonal).flatten().tolist() == [0.75, 0.25]


@pytest.mark.parametrize("name", ["bdn", "wen"])
def test_single_image_networks_see_no_polarization(name):
    model, planes = SMALL[name](None), random_planes(1, 4, 16, 16)
    torch.testing.assert_close(tuple(model(planes)), tuple(model(planes.flip(1))))


def test_rp2pn_feeds_t_back_and_remembers(vgg):
    model, planes = SMALL["rp2pn"](vgg), random_planes(1, 4, 8, 8)
    result = model(planes)
    torch.testing.assert_close(result.reflection, result.named["reflection_planes"].mean(1, True))
    result.reflection.sum().backward()
    # g comes after f, so it can reach R only through the next round.
    assert model.g.stem.weight.grad.any() and model.memory.from_hidden.weight.grad.any()
    plain = RP2PN(vgg, width=2, depth=2, rounds=1, angle_outputs=False)
    assert plain.memory is None and not plain(planes).named
