"""What a dataset gives: one mixture, and what is known of its layers."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from torch import Tensor

from polrr.camera import Camera
from polrr.polarization.frames import Frames
from polrr.utils.building import Spec
from polrr.utils.errors import UserError

# A view's layers by name. A layer that is an ordinary picture has one plane instead of four.
Layers = dict[str, Frames]


@dataclass(frozen=True)
class Example:
    """Each layer is a shot, as `Frames` of one view, or a linear `(C, H, W)` picture.

    A picture has the size of the angle planes, and the unit of their mean.
    """

    name: str
    mixed: Frames
    transmission: Frames | Tensor | None = None
    reflection: Frames | Tensor | None = None
    # Whether M = R + T, so that either layer gives the other. Not so if T was shot without glass.
    additive: bool = False
    # How the files were read, for the user to check.
    description: str = ""

    @property
    def given(self) -> Layers:
        parts = {name: getattr(self, name) for name in ("mixed", "reflection", "transmission")}
        return {
            name: Frames(part[None, :, None]) if isinstance(part, Tensor) else part
            for name, part in parts.items()
            if part is not None
        }

    def map(self, function: Callable[[Frames], Frames]) -> Example:
        changed: dict[str, Any] = {name: function(part) for name, part in self.given.items()}
        return replace(self, **changed)

    def developed(self) -> Example:
        """With every colour at every pixel, and nothing left of the mosaic."""
        return self.map(lambda part: Frames(part.planes()))

    def layers(self) -> Layers:
        """Those given and, if they are additive, the one that follows, clipped at 0 (Eq. 1)."""
        given = self.given
        if not self.additive or len(given) == 3:
            return given
        ((name, known),) = (item for item in given.items() if item[0] != "mixed")
        mixed = self.mixed
        if known.samples.shape[2] == 1:
            mixed = Frames(mixed.intensity()[:, :, None])
        rest = mixed.map(lambda samples: (samples - known.samples).clamp_min_(0))
        other = "reflection" if name == "transmission" else "transmission"
        return replace(self, **{other: rest}).given  # type: ignore[arg-type]

    def check(self) -> Example:
        """Refuse what a dataset of the user's own may have got wrong."""
        if not isinstance(self.mixed, Frames) or self.mixed.samples.shape[:3:2] != (1, 4):
            raise UserError(f"{self.name}: `mixed` must be Frames of (1, C, 4, H, W) samples.")
        if self.transmission is None and not (self.additive and self.reflection is not None):
            raise UserError(f"{self.name} needs a transmission, or a reflection and additive=True.")
        wanted = self.mixed.colours, *self.mixed.size
        for name, part in self.given.items():
            if part.samples.ndim != 5 or not part.samples.is_floating_point():
                raise UserError(f"{self.name}: its {name} must be floats from 0 to 1, (C, H, W).")
            if (shape := (part.colours, *part.size)) != wanted:
                raise UserError(
                    f"{self.name}: its {name} has (colours, height, width) = {shape}, and its"
                    f" angle planes have {wanted}. Give them one size."
                )
        return self


class Dataset(Protocol):
    """One split. The constructor may take `root`, `split` and `camera`; a missing split is empty.

    It may also take `targets`, the names of those that the loss asks for.
    A dataset that also has `files(index)`, the paths that an example is read from, is cached.
    If other files can change how those are read, `reading(index)` gives a value that changes too.
    One that has `names` lets `eval` check for missing or existing files before it starts.
    """

    def __len__(self) -> int: ...

    def __getitem__(self, index: int) -> Example: ...


def open_dataset(
    settings: Mapping[str, Any],
    root: Path,
    split: str,
    camera: Camera,
    optional: bool = False,
    targets: Collection[str] = (),
) -> Dataset:
    """The split of the dataset that a config's `dataset` describes."""
    spec = Spec.parse(
        "dataset", settings, base=object, supplied=("root", "split", "camera", "targets")
    )
    dataset = spec.build(root=root, split=split, camera=camera, targets=targets)
    if not optional and len(dataset) == 0:
        raise UserError(f"{root} has no examples in {split}/, as {spec.name} reads it.")
    return dataset
