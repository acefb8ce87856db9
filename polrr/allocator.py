"""Keeping page faults out of the way of large tensors on Linux."""

import ctypes
import os
import platform

# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def tune_allocator() -> None:
    """Ask for huge pages, and reuse freed memory instead of handing it back to the system.

    Both hold for the whole process, so the commands call this but `import polrr` does not. Call
    it before torch makes its first tensor, which is when torch reads the variable.
    """
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_MAX, 0)
        libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
