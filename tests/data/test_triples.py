import shutil

import numpy as np
import pytest
import torch

from polrr import Camera, Frames, UserError
from polrr.data import PolarRR
from polrr.data.triples import FOLDERS, write_triple
from polrr.polarization.mosaic import SONY_LAYOUT
from tests.helpers import pairs, save, save_planes, twelve_bits, write_pairs


def read_all(root):
    examples = PolarRR(root, "test", Camera())
    return [[x.planes()[0] for x in each.layers().values()] for each in examples]


def with_difference(mixed, reflection):
    return mixed, reflection, (mixed - reflection).clamp_min(0)


def write(folder, mixed, reflection):
    layout = SONY_LAYOUT if len(mixed) == 1 else None
    write_triple(folder, "a", Frames(mixed[None], layout), Frames(reflection[None], layout))


def assert_same(found, expected, tolerance):
    for ours, theirs in zip(found, expected, strict=True):
        assert (ours - theirs).abs().max() < tolerance


@pytest.mark.parametrize("missing", FOLDERS)
def test_any_two_folders_are_enough(tmp_path, missing):
    mixed, reflection = pairs(1)
    triple = with_difference(mixed, reflection.minimum(mixed))
    write(tmp_path / "test", *triple[:2])
    shutil.rmtree(tmp_path / "test" / missing)
    assert_same(read_all(tmp_path)[0], triple, 3e-5)


@pytest.mark.parametrize(("level", "channels"), [(1, 3), (0.05, 1)])
def test_colour_and_very_dark_triples_read_back(tmp_path, level, channels):
    gains = level * torch.tensor([1, 0.6, 0.3])[:channels].view(-1, 1, 1, 1)
    triple = with_difference(*(gains * layer for layer in pairs(1)))
    write(tmp_path / "test", *triple[:2])
    assert_same(read_all(tmp_path)[0], triple, 2e-4)


def test_eight_bit_mixture_with_sixteen_bit_reflection(tmp_path):
    mixed, reflection = pairs(1)
    save(
        tmp_path / "test/Mixed/a.png", (twelve_bits(mixed[0]) / 4095 * 255).round().astype(np.uint8)
    )
    save_planes(tmp_path / "test/Reflection/a.png", reflection[0])
    assert_same(read_all(tmp_path)[0], with_difference(mixed, reflection), 3e-3)


def test_an_unpaired_file_is_named(tmp_path):
    write_pairs(tmp_path / "test", *pairs(3))
    (tmp_path / "test/Reflection/p2.png").rename(tmp_path / "test/Reflection/other.png")
    with pytest.raises(UserError, match=r"lack a partner.*Mixed/p2.png.*Reflection/other.png"):
        read_all(tmp_path)


def test_order_pairs_files_whose_names_differ_but_only_if_they_belong_together(tmp_path):
    mixed, reflection = pairs(3, defocused=0.0)
    for index, number in enumerate((8, 9, 10)):
        save_planes(tmp_path / f"test/Mixed/m{index}.png", mixed[index])
        save_planes(tmp_path / f"test/Reflection/r{number}.png", reflection[index])
    assert_same([each[1][0] for each in read_all(tmp_path)], reflection, 1e-3)
    save_planes(tmp_path / "test/Reflection/r9.png", reflection[0])
    with pytest.raises(UserError, match=r"m1.png.*r9.png.*different scenes"):
        read_all(tmp_path)


def test_mismatched_sizes_name_both_files(tmp_path):
    mixed, reflection = pairs(1)
    write_pairs(tmp_path / "test", mixed, reflection[..., :80])
    with pytest.raises(UserError, match=r"Mixed/p1.png.*192x192.*Reflection/p1.png.*160x192"):
        read_all(tmp_path)
