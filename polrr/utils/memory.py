"""Using memory well on Linux, and saying so plainly when it runs out."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from polrr.utils.errors import UserError

# torch and OpenCV raise their general errors for it, on the CPU as on a GPU.
SIGNS = (
    "can't allocate memory",
    "not enough memory",
    "out of memory",
    "insufficient memory",
    "bad_alloc",
    # Its stack is memory too.
    "can't start new thread",
)
# From glibc's malloc.h.
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


@contextmanager
def fitting_in_memory(what: str, fix: str = "Crop it into smaller images") -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        if isinstance(error, MemoryError) or any(sign in str(error).lower() for sign in SIGNS):
            raise UserError(
                f"{what} does not fit in memory. {fix}, or use a machine with more."
            ) from error
        raise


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
