import pytest
import torch

from polrr import Camera
from polrr.data.augmentation import Augmentation, Samples
from polrr.data.batch import join_batches
from polrr.data.cache import TripleStore, to_float
from polrr.data.triples import find_scenes
from polrr.polarization.stokes import exposure_mask, mean_of_angles
from polrr.polarization.symmetry import SYMMETRIES


@pytest.fixture
def samples(dataset):
    store = TripleStore(find_scenes(dataset, "train", Camera()), Camera(), None)
    return lambda crop=32, flips=False, remix=0, seed=0: Samples(
        store, Augmentation(crop, 0.5, flips, remix), seed
    )


def test_each_epoch_visits_every_scene_once_in_a_new_order(samples):
    epochs = [[samples().draw(5 * e + i, 1).names[0] for i in range(5)] for e in range(3)]
    assert all(sorted(names) == ["p1", "p2", "p3", "p4", "p5"] for names in epochs)
    assert len(set(map(tuple, epochs))) > 1


def test_a_sample_depends_on_its_seed_and_position_alone(samples):
    first, second = (samples(flips=True, remix=0.5) for _ in range(2))
    second.draw(0, 1)
    assert torch.equal(first.draw(7, 1).mixed, second.draw(7, 1).mixed)
    assert not torch.equal(first.draw(7, 1).mixed, samples(flips=True, seed=1).draw(7, 1).mixed)


@pytest.mark.parametrize("remix", [0, 1])
def test_layers_still_sum_to_the_mixture(samples, remix):
    for position in range(10):
        batch = samples(flips=True, remix=remix).draw(position, 1 + position % 2)
        error = mean_of_angles(batch.mixed) - batch.reflection - batch.transmission
        assert batch.mixed.shape[-1] == 32 // (1 + position % 2)
        assert (error * exposure_mask(batch.mixed)).abs().mean() < 5e-4


def test_flips_and_turns_exchange_the_angles_too(samples):
    stream, used = samples(crop=640, flips=True), set()
    for position in range(20):
        batch = stream.draw(position, 1)
        source = to_float(stream.store[int(batch.names[0][1]) - 1])[0]
        [symmetry] = [s for s in SYMMETRIES if torch.equal(s.of_planes(source), batch.mixed)]
        used.add(symmetry)
    assert len(used) > 4


def test_smaller_images_are_padded_where_no_loss_looks(samples):
    batch = join_batches([samples(crop=16).draw(0, 1), samples().draw(1, 1)])
    mask = exposure_mask(batch.mixed)
    assert mask.shape == (2, 1, 32, 32)
    assert mask[0].sum() == mask[0, :, :16, :16].sum() > 0
