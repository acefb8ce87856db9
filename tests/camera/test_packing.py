import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polrr import Camera, UserError
from polrr.camera.packing import storage_of, unpack_12_bits
from tests.camera.forms import pack


@pytest.mark.parametrize(("storage", "packed"), [("12p", "BC3A12"), ("12packed", "AB3C12")])
def test_known_bytes(storage, packed):
    pixels = unpack_12_bits(np.frombuffer(bytes.fromhex(packed), np.uint8), storage)
    assert pixels.tolist() == [0xABC, 0x123]


@given(st.lists(st.integers(0, 4095), min_size=2), st.sampled_from(["12p", "12packed"]))
def test_unpacking_undoes_packing(values, storage):
    pixels = np.array(values[: len(values) // 2 * 2])
    assert unpack_12_bits(pack(pixels, storage), storage).tolist() == pixels.tolist()


@pytest.mark.parametrize("vendor", ["PolarizeMono", "Polarized", "Mono", "BayerRGPolarized"])
def test_every_vendors_names(vendor):
    names = ["8", "12", "16", "12p", "12Packed"]
    assert [storage_of(vendor + name) for name in names] == [name.lower() for name in names]


@pytest.mark.parametrize("name", ["PolarizedDolp_Mono8", "PolarizedAngles_0d_45d_90d_135d_Mono8"])
def test_formats_without_a_mosaic_are_refused(name):
    with pytest.raises(UserError, match="not a mosaic format"):
        Camera(pixel_format=name)
