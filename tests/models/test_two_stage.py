import copy

import pytest
import torch
from omegaconf import OmegaConf
from torch.nn import functional as F

from polrr import Frames
from polrr.commands.dispatch import config_folder
from polrr.data.batch import Batch
from polrr.evaluation.metrics import psnr
from polrr.losses.objective import Objective
from polrr.losses.terms import parse_terms
from polrr.models import TwoStage, strips
from polrr.models.separator import Separator
from polrr.models.upsampling import UpsampleConv
from polrr.polarization.stokes import exposure_mask, mean_of_angles
from polrr.studies.benchmark.plain import PlainModel, PlainVGG, plain_loss
from tests.helpers import pairs, random_planes

PAPER_LOSS = OmegaConf.to_container(
    OmegaConf.load(config_folder() / "loss/paper.yaml"), resolve=True
)


# The weights of docs/method.md.
PLAIN_LOSS = copy.deepcopy(PAPER_LOSS)
PLAIN_LOSS["pncc"]["layers"] = dict.fromkeys(["conv2_2", "conv3_2", "conv4_2"], 1)
for name in ("feature_t", "feature_r"):
    layers = "conv1_1", "conv1_2", "conv2_2", "conv3_2", "conv4_2", "conv5_2"
    PLAIN_LOSS[name]["layers"] = dict(zip(layers, (0.9, 0.35, 0.18, 0.13, 0.34, 0.85), strict=True))


def batch_of(planes, transmission, reflection):
    targets = {"transmission": transmission, "reflection": reflection}
    return Batch(Frames(planes[:, None]), targets, exposure_mask(planes), [])


@pytest.fixture
def network(vgg):
    network = TwoStage(vgg, width=4)
    for name, parameter in network.named_parameters():
        if name.endswith("bias") and parameter.requires_grad:
            parameter.data.uniform_(0, 0.05)
    return network


def test_each_unet_has_the_papers_size(vgg):
    assert round(sum(p.numel() for p in TwoStage(vgg).f.parameters()) / 1e6, 1) == 8.6


def test_tuned_outputs_loss_and_gradients_equal_the_plain_ones(vgg, network):
    planes = random_planes(2, 4, 70, 75)
    planes[0, 0, 10:20, 10:20] = 1
    reflection, transmission = planes[:, :1] / 3, planes[:, 1:2] / 2
    plain = PlainModel(network.state_dict())
    plain_total = plain_loss(
        plain, PlainVGG(vgg.state_dict()), (planes, reflection, transmission), PLAIN_LOSS
    )
    plain_total.backward()

    estimate = Separator(network, precision="fp32")(planes)
    objective = Objective(parse_terms(PAPER_LOSS), vgg, torch.device("cpu"), "fp32")
    total, _ = objective(estimate, batch_of(planes, transmission, reflection))
    total.backward()

    torch.testing.assert_close(tuple(estimate), plain(planes))
    torch.testing.assert_close(total, plain_total, rtol=1e-5, atol=0)
    for name, theirs in plain.named_parameters():
        if theirs.requires_grad:
            error = (network.get_parameter(name).grad - theirs.grad).norm() / theirs.grad.norm()
            assert error < 2e-3, name


@pytest.mark.parametrize("size", [(1, 1), (17, 33), (203, 70)])
def test_inference_in_strips_equals_the_plain_model_at_any_size(network, monkeypatch, size):
    monkeypatch.setattr(strips, "STRIP_PIXELS", 5500)
    planes = random_planes(1, 4, *size)
    with torch.no_grad():
        found = Separator(network, precision="fp32").eval()(planes)
        torch.testing.assert_close(tuple(found), PlainModel(network.state_dict())(planes))


@pytest.mark.parametrize("layers", [["conv1_1"], ["conv1_2", "conv3_1"]])
def test_any_hypercolumn_gives_what_building_it_would(vgg, layers):
    model, planes = TwoStage(vgg, 3, ["I2", "I", "O"], layers, depth=3), random_planes(2, 4, 12, 16)
    parts = [planes[:, 1:2], planes.sum(1, True) / 2, torch.ones(2, 1, 12, 16)]
    for image in (parts[0], parts[1] / 2):
        features = vgg(image ** (1 / 2.2), layers).values()
        parts += [F.interpolate(each, (12, 16), mode="bilinear") for each in features]
    reflection = model.f(torch.cat(parts, 1))
    expected = model.g(torch.cat([*parts, reflection], 1)), reflection
    torch.testing.assert_close(tuple(model(planes)), expected)


def test_convolving_before_upsampling_is_exact():
    layer = UpsampleConv(4, 2, 3, padding=1).double()
    x = torch.randn(2, 4, 32, 37, dtype=torch.float64, requires_grad=True)
    direct = F.conv2d(
        F.interpolate(x, scale_factor=2, mode="bilinear"), layer.weight, layer.bias, padding=1
    )
    torch.testing.assert_close(layer(x), direct)
    inputs, weights = (x, layer.weight, layer.bias), torch.randn_like(direct)
    torch.testing.assert_close(
        *(torch.autograd.grad(y, inputs, weights) for y in (layer(x), direct))
    )


def test_the_loss_on_t_reaches_f(network):
    network(random_planes(1, 4, 16, 16)).transmission.sum().backward()
    assert network.f.entry.weight.grad.abs().sum() > 0


def test_bf16_changes_a_score_by_less_than_a_twentieth_of_a_decibel(network):
    mixed, reflection = pairs(4, 32)
    truth = mean_of_angles(mixed - reflection)
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    for _ in range(30):
        optimizer.zero_grad()
        F.l1_loss(network(mixed).transmission, truth).backward()
        optimizer.step()
    exact, fast = (
        psnr(Separator(network, precision=each)(mixed).transmission.detach(), truth)
        for each in ("fp32", "bf16")
    )
    assert exact > 20 and 0 < abs(exact - fast) < 0.05


@pytest.mark.parametrize("level", [0.0, 0.5, 1.0])
def test_flat_black_and_saturated_crops_give_finite_gradients_in_bf16(vgg, network, level):
    planes = torch.full((1, 4, 32, 32), level)
    objective = Objective(parse_terms(PAPER_LOSS), vgg, torch.device("cpu"), "bf16")
    truth = batch_of(planes, planes[:, :1] / 2, planes[:, :1] / 2)
    total, _ = objective(Separator(network, precision="bf16")(planes), truth)
    total.backward()
    assert total.isfinite() and network.f.entry.weight.grad.isfinite().all()


def test_ablations_hide_what_they_say(network):
    planes = random_planes(1, 4, 16, 16)
    other_fourth = torch.cat([planes[:, :3], 1 - planes[:, 3:]], dim=1)
    for angles, twin in ((3, other_fourth), (1, planes.roll(1, dims=1))):
        ablated, full = (Separator(network, n, precision="fp32") for n in (angles, 4))
        torch.testing.assert_close(ablated(planes).layers, ablated(twin).layers)
        assert not torch.allclose(full(planes).transmission, full(twin).transmission)
    assert Separator(network, supervise_reflection=False).eval()(planes).reflection is None
