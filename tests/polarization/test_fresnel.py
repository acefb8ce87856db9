import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from polrr.polarization.fresnel import pane_matrices


def pane(incidence, s_angle=0.0, index=1.5):
    return pane_matrices(torch.tensor(math.cos(incidence)), torch.tensor(s_angle), index)


@given(st.floats(0, 1.5), st.floats(-3, 3), st.floats(1.3, 1.9), st.floats(-3, 3))
def test_energy_is_conserved_and_light_stays_physical(incidence, s_angle, index, direction):
    light = torch.tensor([1, math.cos(direction), math.sin(direction)])
    outgoing = [matrix @ light for matrix in pane(incidence, s_angle, index)]
    assert float(outgoing[0][0] + outgoing[1][0]) == pytest.approx(1, abs=1e-5)
    assert all(each[1:].norm() <= each[0] + 1e-5 for each in outgoing)


def test_normal_incidence_keeps_polarization_and_reflects_a_thirteenth():
    torch.testing.assert_close(pane(0, s_angle=0.7)[0], torch.eye(3) / 13)


def test_at_brewsters_angle_the_reflection_is_fully_s_polarized():
    intensity, q, u = pane(math.atan(1.5), s_angle=math.pi / 4)[0][:, 0]
    assert (float(q / intensity), float(u / intensity)) == pytest.approx((0, 1), abs=1e-5)
