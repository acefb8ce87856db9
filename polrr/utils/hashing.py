"""Digests of values, and seeds that depend only on where they are used, so resuming is exact."""

import hashlib
import zlib

import numpy as np


def digest(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:20]


def derive_seed(seed: int, purpose: str, *position: int) -> int:
    """An independent 63-bit seed for each purpose and position, such as (epoch, index)."""
    # A purpose can hold a file's name, which need not be valid Unicode.
    key = zlib.crc32(purpose.encode(errors="surrogatepass"))
    sequence = np.random.SeedSequence(seed, spawn_key=(key, *position))
    return int(sequence.generate_state(1, np.uint64)[0]) >> 1


def derive_rng(seed: int, purpose: str, *position: int) -> np.random.Generator:
    return np.random.default_rng(derive_seed(seed, purpose, *position))
