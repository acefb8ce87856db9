import copy
from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.utils._pytree import tree_leaves

from polrr import UserError
from polrr.models import TwoStage
from polrr.models.separator import Separator
from polrr.training.muon import Muon
from polrr.training.optimization import GroupSettings, Optimizer, OptimSettings
from polrr.training.weights import WeightAverage, freeze, grow
from tests.helpers import random_planes

PLAIN = OptimSettings(0.1, (0.9, 0.999), 0.01, None, None, 0, None, 0, None)
SGD = {"_target_": "torch.optim.SGD", "momentum": 0.9}


@pytest.mark.parametrize(
    ("name", "ours", "theirs"),
    [
        ("CosineAnnealingLR", {}, {"T_max": 8}),
        ("OneCycleLR", {"max_lr": 0.2}, {"max_lr": 0.2, "total_steps": 8}),
        ("StepLR", {"step_size": 3}, {"step_size": 3}),
    ],
)
def test_an_optimizer_and_schedule_equal_torchs_own_loop_across_a_resume(name, ours, theirs):
    model, x = nn.Linear(3, 2), random_planes(5, 3)
    twin = copy.deepcopy(model)
    reference = torch.optim.SGD(twin.parameters(), 0.1, momentum=0.9, weight_decay=0.01)
    scheduler = getattr(torch.optim.lr_scheduler, name)(reference, **theirs)
    state = [{}]
    for first in (0, 4):
        optimizer = Optimizer(model, PLAIN, SGD)
        optimizer.schedule({"_target_": f"torch.optim.lr_scheduler.{name}", **ours}, 8)
        optimizer.load_state_dict(state, first, [])
        for _ in range(4):
            reference.zero_grad()
            (model(x).square().mean() + twin(x).square().mean()).backward()
            optimizer.step(1)
            reference.step()
            scheduler.step()
        state = optimizer.state_dict()
    torch.testing.assert_close(model.state_dict(), twin.state_dict())


def test_a_plateau_schedule_follows_the_validation_error_across_a_resume():
    optimizer = Optimizer(nn.Linear(3, 2), PLAIN, SGD)
    optimizer.schedule({"_target_": "torch.optim.lr_scheduler.ReduceLROnPlateau", "patience": 1}, 9)
    optimizer.load_state_dict([{}], 5, [0.2, 0.3])
    optimizer.validated(0.3)
    assert optimizer.parts[0].param_groups[0]["lr"] == pytest.approx(0.01)


def test_the_papers_drop_and_a_warm_up_with_decay():
    paper = Optimizer(nn.Linear(1, 1), replace(PLAIN, drop_at_epoch=200), SGD)
    assert [paper.rate_factor(0, e, e / 250) for e in (0, 199.9, 200, 249)] == [1, 1, 0.1, 0.1]
    short = Optimizer(nn.Linear(1, 1), replace(PLAIN, warmup_steps=10, decay_share=0.5), SGD)
    assert [short.rate_factor(step, 0, step / 100) for step in (0, 9, 50, 75)] == [0.1, 1, 1, 0.5]


def test_each_group_has_its_own_rate_and_decay_and_all_follow_the_schedule():
    model = nn.Sequential(*(nn.Linear(1, 1, bias=False) for _ in range(3)))
    groups = {"0": GroupSettings(lr=0.01), "[01]": GroupSettings(weight_decay=1.0)}
    optimizer = Optimizer(model, replace(PLAIN, weight_decay=0.0, groups=groups), SGD)
    for layer in model:
        nn.init.ones_(layer.weight)
        layer.weight.grad = torch.ones(1, 1)
    optimizer.step(0.5)
    assert [1 - each.weight.item() for each in model] == pytest.approx([0.005, 0.1, 0.05], 1e-4)
    for pattern, message in (("3", "no weight is named 3"), ("0.weight", "no earlier group")):
        with pytest.raises(UserError, match=message):
            Optimizer(model, replace(PLAIN, groups=groups | {pattern: GroupSettings()}), SGD)


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
@pytest.mark.parametrize("kind", [SGD, {"_target_": "torch.optim.AdamW", "fused": True}])
def test_a_non_finite_gradient_changes_neither_weights_nor_moments(kind, as_on_a_gpu):
    model = nn.Linear(16, 16)
    optimizer = Optimizer(model, replace(PLAIN, muon_lr=0.1), kind)

    def changes(factor):
        before = copy.deepcopy(tree_leaves([model.state_dict(), optimizer.state_dict()]))
        (factor * model(random_planes(2, 16)).sum()).backward()
        if as_on_a_gpu:
            optimizer._update_blindly(1, torch.tensor(factor).isfinite())
            model.zero_grad()
        else:
            optimizer.step(1)
        after = tree_leaves([model.state_dict(), optimizer.state_dict()])
        assert all(each.isfinite().all() for each in after)
        return [not torch.equal(a, b) for a, b in zip(before, after, strict=False)]

    assert not any(changes(torch.nan)) and all(changes(1.0))
    assert not any(changes(torch.inf)) and all(changes(1.0))


@pytest.mark.parametrize("shape", [(16, 48), (48, 16), (16, 16, 3, 3)])
def test_muon_equals_torchs_within_bf16s_precision(shape):
    ours = torch.zeros(shape)
    theirs = ours.movedim(1, -1).flatten(1).clone()
    optimizers = Muon([ours], 0.1, 0.2, 0.9), torch.optim.Muon([theirs], 0.1, 0.2, 0.9)
    for _ in range(3):
        ours.grad = torch.randn(shape)
        theirs.grad = ours.grad.movedim(1, -1).flatten(1).clone()
        for each in optimizers:
            each.step()
    assert (ours.movedim(1, -1).flatten(1) - theirs).norm() < 0.05 * theirs.norm()


def test_the_average_forgets_at_its_decay():
    model = Separator(nn.Linear(1, 1))
    nn.init.zeros_(model.network.weight)
    average = WeightAverage(model, 0.9)
    nn.init.ones_(model.network.weight)
    for step in range(1000, 1010):
        average.update(step)
    assert float(average.current().network.weight) == pytest.approx(1 - 0.9**10)


def test_a_wider_model_starts_with_the_narrower_ones_output_and_all_of_it_learns(vgg):
    narrow, wide, planes = TwoStage(vgg, 2), TwoStage(vgg, 5), random_planes(1, 4, 16, 16)
    grow(wide, narrow.state_dict())
    torch.testing.assert_close(tuple(wide(planes)), tuple(narrow(planes)))
    wide(planes).transmission.sum().backward()
    assert wide.g.stem.weight.grad[:2, 2:].abs().min() > 0
    with pytest.raises(UserError, match="smaller than the checkpoint's"):
        grow(narrow, wide.state_dict())


def test_a_frozen_normalization_keeps_its_statistics_and_a_wrong_name_is_refused():
    model = Separator(nn.Sequential(nn.BatchNorm2d(4), nn.BatchNorm2d(4)))
    freeze(model.network, ["0"])
    assert [layer.training for layer in model.train().network] == [False, True]
    with pytest.raises(UserError, match=r"no weight is named 2. There are: 0, 1"):
        freeze(model.network, ["2"])
