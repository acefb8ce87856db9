"""Reflection removal for polarization cameras.

picture = polrr.separate("capture.png").view()
"""

import importlib
from typing import TYPE_CHECKING, Any

from polrr.utils.errors import UserError
from polrr.utils.memory import tune_allocator

if TYPE_CHECKING:
    from polrr.camera import Camera
    from polrr.camera.reader import read
    from polrr.checkpoints.format import load
    from polrr.data.example import Example
    from polrr.inference.result import Result
    from polrr.inference.stream import Stream, separate
    from polrr.models.separation import Separation
    from polrr.polarization.frames import Frames

__version__ = "0.1.0"
__all__ = [
    "Camera",
    "Example",
    "Frames",
    "Result",
    "Separation",
    "Stream",
    "UserError",
    "load",
    "read",
    "separate",
    "tune_allocator",
]

# Imported on first use, because torch takes seconds to import and `--help` needs none of it.
_HOMES = {
    "Camera": "polrr.camera",
    "Example": "polrr.data.example",
    "Frames": "polrr.polarization.frames",
    "Result": "polrr.inference.result",
    "Stream": "polrr.inference.stream",
    "separate": "polrr.inference.stream",
    "Separation": "polrr.models.separation",
    "load": "polrr.checkpoints.format",
    "read": "polrr.camera.reader",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'polrr' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
