import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from polrr import Camera
from polrr.data.cache import TripleStore
from polrr.data.triples import find_scenes
from tests.helpers import pairs, snapshot, write_pairs


@pytest.fixture
def open_store(tmp_path):
    write_pairs(tmp_path / "set/train", *pairs(3, 48))

    def opened(directory=tmp_path / "cache", **camera):
        store = TripleStore(
            find_scenes(tmp_path / "set", "train", Camera()), Camera(**camera), directory
        )
        store.fill()
        return store

    return opened


def test_cached_values_equal_decoded_ones_and_the_dataset_is_untouched(open_store, tmp_path):
    before = snapshot(tmp_path / "set")
    cached, direct = open_store()[1], open_store(None)[1]
    assert isinstance(cached, np.memmap) and not isinstance(direct, np.memmap)
    assert np.array_equal(cached, direct)
    assert snapshot(tmp_path / "set") == before


def test_a_changed_file_is_decoded_again_even_with_its_old_time(open_store, tmp_path):
    replacement = open_store()[1][0].copy()
    file = tmp_path / "set/train/Mixed/p1.png"
    status = file.stat()
    shutil.copy(file.with_name("p2.png"), file)
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert np.array_equal(open_store()[0][0], replacement)
    assert len(list((tmp_path / "cache").glob("*.npy"))) == 3


def test_camera_settings_are_part_of_the_key(open_store):
    assert open_store(black_level=500)[0].sum() < open_store()[0].sum()


def test_a_truncated_entry_is_rebuilt(open_store, tmp_path):
    open_store()
    for entry in (tmp_path / "cache").glob("*.npy"):
        entry.write_bytes(entry.read_bytes()[:1000])
    assert isinstance(open_store()[0], np.memmap)


def test_a_full_disk_means_decoding_directly(open_store, tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    assert open_store()[0].shape == (3, 1, 4, 48, 48)
    assert not list((tmp_path / "cache").glob("*.npy"))
