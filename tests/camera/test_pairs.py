import pytest
import torch

from polrr.camera.pairs import check_pair
from tests.helpers import pairs

FAULTS = [
    (None, lambda m, r, other: (m, r)),
    ("swapped", lambda m, r, other: (r, m)),
    ("moved", lambda m, r, other: (m, r.roll(2, -1))),
    ("moved", lambda m, r, other: (m, r.roll(-2, -2))),
    ("exposure", lambda m, r, other: (m, r * 0.8)),
    ("exposure", lambda m, r, other: (m * 0.8, r)),
    ("unrelated", lambda m, r, other: (m, other)),
    ("ratio", lambda m, r, other: (m, m)),
]


@pytest.mark.parametrize(("kind", "spoil"), FAULTS)
def test_each_fault_is_named(kind, spoil):
    mixed, reflection = (layer[:, None] for layer in pairs(6, 160, defocused=0.0))
    for index in range(6):
        fault = check_pair(*spoil(mixed[index], reflection[index], reflection[index - 1])).fault
        assert (fault and fault.kind) == kind, index


def test_a_featureless_reflection_is_not_called_a_fault():
    mixed, reflection = pairs(1)
    glare = 0.1 + 0.002 * torch.randn(2, 1, 4, 96, 96)
    assert check_pair(mixed - reflection + glare[0], glare[1]).fault is None


@pytest.mark.parametrize("strength", [0.06, 15.0])
def test_a_layer_too_faint_to_see(strength):
    assert check_pair(*pairs(1, 160, strength=(strength, strength))).fault.kind == "ratio"


def test_black_frames():
    black = torch.zeros(1, 4, 40, 40)
    assert check_pair(black, black).fault.kind == "ratio"
