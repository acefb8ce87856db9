"""Where scenes come from: the procedural generator, photographs, or polarization captures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from polrr.camera import Camera
from polrr.camera.capture import Capture
from polrr.camera.discovery import find_captures, image_files_by_folder
from polrr.camera.images import read_photograph
from polrr.camera.reader import Reader
from polrr.polarization.resizing import resize
from polrr.polarization.stokes import stokes
from polrr.simulation.scenes import procedural_scene, scene_from_photograph
from polrr.simulation.settings import SceneSettings
from polrr.utils.errors import UserError
from polrr.utils.parallel import threaded_map

# A scene's side over that of the angle planes: room to move a window, at the mosaic's resolution.
SCENE_SCALE = 2.5


class SceneSource:
    """Draws a scene for each seed. `files` holds the user's photographs and captures."""

    def __init__(self, settings: SceneSettings, camera: Camera) -> None:
        self.procedural = settings.procedural
        self.files: list[Path | Capture] = []
        if settings.photographs:
            folders = image_files_by_folder(Path(settings.photographs)).values()
            self._add([file for files in folders for file in files], settings.photographs)
        if settings.captures:
            captures = find_captures(Path(settings.captures), camera)
            self.reader = Reader(captures, camera)
            self._add(captures, settings.captures)

    def _add(self, files: Sequence[Path | Capture], folder: str) -> None:
        if not files:
            raise UserError(f"{folder} is not a folder of images. Check simulation.scenes.")
        self.files += files

    def bank(self, seeds: Sequence[int], plane_side: int, threads: int | None = None) -> Tensor:
        """`(N, 3, 3, S, S)` colour Stokes images in half precision, for views of that side."""
        side = max(32, round(SCENE_SCALE * plane_side))
        bank = torch.empty(len(seeds), 3, 3, side, side, dtype=torch.float16)
        scenes = threaded_map(lambda seed: self._draw(seed, side), seeds, threads)
        for index, scene in enumerate(scenes):
            bank[index] = scene
        return bank

    def _draw(self, seed: int, side: int) -> Tensor:
        rng = np.random.default_rng(seed)
        if not self.files or rng.random() < self.procedural:
            return procedural_scene(side, rng)
        source = self.files[rng.integers(len(self.files))]
        if isinstance(source, Path):
            return scene_from_photograph(_square(read_photograph(source), side, rng).numpy(), rng)
        scene = _square(stokes(self.reader.read(source).frames().planes()[0]), side, rng)
        return scene / scene[:, 0].mean().clamp_min(1e-3)


def _square(image: Tensor, side: int, rng: np.random.Generator) -> Tensor:
    """A large random square of `(..., H, W)`, resized to `side`."""
    length = max(1, round(min(image.shape[-2:]) * rng.uniform(0.6, 1)))
    top, left = (rng.integers(extent - length + 1) for extent in image.shape[-2:])
    return resize(image[..., top : top + length, left : left + length], (side, side))
