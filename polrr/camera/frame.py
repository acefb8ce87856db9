"""One view as the sensor gave it, with all that it takes to decode it."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from polrr.camera.reading import Reading as DecodeSettings
from polrr.camera.reading import Stored
from polrr.camera.survey import Verdict
from polrr.polarization.frames import Frames

__all__ = ["DecodeSettings", "RawFrame"]


@dataclass(frozen=True)
class RawFrame:
    # A mosaic is `(H, W)`, and may be strided, read-only or of odd size.
    values: NDArray[Any]
    settings: DecodeSettings
    # What messages call it, and how it was read.
    source: str
    read_as: str

    @classmethod
    def of(cls, stored: Stored, verdict: Verdict) -> "RawFrame":
        return cls(stored.values, verdict.reading(stored), stored.source, verdict.account(stored))

    def frames(self) -> Frames:
        """A batch of one."""
        return self.settings.frames(self.values)
