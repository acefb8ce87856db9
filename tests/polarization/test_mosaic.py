import numpy as np
import polanalyser
import torch
from hypothesis import given
from hypothesis import strategies as st

from polrr.polarization.mosaic import debayer, demosaic, join_mosaic, split_mosaic
from polrr.polarization.stokes import ANGLES
from tests.helpers import random_planes


def test_sony_tile():
    assert split_mosaic(torch.tensor([[90, 45], [135, 0]])).flatten().tolist() == [0, 45, 90, 135]


@given(st.permutations(ANGLES), st.integers(2, 9), st.integers(2, 9))
def test_joining_undoes_splitting_less_an_odd_edge(layout, height, width):
    mosaic = random_planes(2, height, width)
    joined = join_mosaic(split_mosaic(mosaic, tuple(layout)), tuple(layout))
    assert torch.equal(joined, mosaic[:, : height // 2 * 2, : width // 2 * 2])


def random_mosaic():
    return np.random.default_rng(0).integers(0, 65536, (32, 40), np.uint16)


def test_demosaic_agrees_with_polanalyser_inside_the_border():
    mosaic = random_mosaic()
    theirs = np.stack(polanalyser.demosaicing(mosaic, polanalyser.COLOR_PolarMono))
    ours = demosaic(torch.from_numpy(mosaic.astype(np.float32))[None])[0]
    np.testing.assert_allclose(ours[:, 1:-1, 1:-1], theirs[:, 1:-1, 1:-1], atol=1)


def test_colour_agrees_with_polanalyser_at_each_angles_own_sites():
    mosaic = random_mosaic()
    theirs = np.stack(polanalyser.demosaicing(mosaic, polanalyser.COLOR_PolarRGB))
    ours = debayer(split_mosaic(torch.from_numpy(mosaic.astype(np.float32))), "RGGB")
    for angle, (y, x) in enumerate([(1, 1), (0, 1), (0, 0), (1, 0)]):
        rgb = theirs[angle, y::2, x::2, ::-1].transpose(2, 0, 1)
        np.testing.assert_allclose(ours[:, angle, 2:-2, 2:-2], rgb[:, 2:-2, 2:-2], atol=1)
