"""Methods that run outside polrr: writing their inputs, and reading their outputs."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from polrr.camera import Camera
from polrr.camera.discovery import image_files_by_folder
from polrr.camera.images import quantize, read_image, to_picture, write_png
from polrr.data.example import Example
from polrr.evaluation.scoring import Protocol
from polrr.models.separation import Separation
from polrr.polarization.frames import Frames
from polrr.polarization.stokes import ANGLES, mean_of_angles
from polrr.polarization.tone import gamma_decode, gamma_encode
from polrr.utils.errors import UserError, require

CODINGS = ("linear", "gamma")
ANGLES_OF_FORM = {"intensity": (), "three_angles": ANGLES[:3], "four_angles": ANGLES}


def write_inputs(example: Example, folder: Path, form: str, coding: str, bits: int) -> str:
    """Write M as RGB PNGs, which is what released networks load. Returns how M was read."""
    planes = example.mixed.planes()[0]
    images = {
        f"{example.name}_{angle:03}": planes[:, index]
        for index, angle in enumerate(ANGLES_OF_FORM[form])
    } or {example.name: mean_of_angles(planes)[:, 0]}
    for name, image in images.items():
        coded = (gamma_encode(image) if coding == "gamma" else image).expand(3, -1, -1)
        write_png(
            folder / f"{name}.png", quantize(coded, torch.uint8 if bits == 8 else torch.uint16)
        )
    return example.description


class StoredPredictions:
    """A folder of `NAME` or `NAME_transmission` images, and perhaps `NAME_reflection` ones."""

    def __init__(self, folder: Path, coding: str | None, protocol: Protocol) -> None:
        require(coding in (None, *CODINGS), "coding", coding, "linear or gamma")
        self.folder = folder
        self.coding = coding
        self.protocol = protocol
        self.files: defaultdict[str, list[Path]] = defaultdict(list)
        for files in image_files_by_folder(folder).values():
            for file in files:
                self.files[file.relative_to(folder).with_suffix("").as_posix()].append(file)
        self.gives_reflection = any(
            (name := stem.removesuffix("_reflection")) != stem
            and not self.files.keys().isdisjoint([name, f"{name}_transmission"])
            for stem in self.files
        )

    def _file(self, *stems: str) -> Path:
        found = next((self.files[stem] for stem in stems if stem in self.files), [])
        if len(found) != 1:
            raise UserError(
                f"{self.folder} has {len(found) or 'no'} images named {' or '.join(stems)}."
                " Every scene of the split needs exactly one."
            )
        return found[0]

    def files_of(self, name: str) -> list[Path]:
        files = [self._file(f"{name}_transmission", name)]
        return [*files, self._file(f"{name}_reflection")] if self.gives_reflection else files

    def __call__(self, name: str, frames: Frames) -> Separation:
        return Separation(*(self._read(file, frames.intensity()) for file in self.files_of(name)))

    def _read(self, file: Path, mixed: Tensor) -> Tensor:
        image = read_image(file, Camera())
        layer = to_picture(image, file).to(mixed.device)
        # No layer is brighter than its mixture, but a gamma-coded one taken as linear is.
        if self.coding is None and (image.dtype == np.uint8 or layer.mean() > 1.2 * mixed.mean()):
            raise UserError(
                f"{file} may be gamma-coded: it has 8 bits, or is brighter than M. Set coding=gamma"
                " or coding=linear."
            )
        height, width = mixed.shape[-2:]
        if self.coding == "gamma":
            layer = gamma_decode(layer)
        # As `predict` writes a mosaic's layers.
        if self.protocol.region(*(side // 2 for side in layer.shape[-2:])) == (height, width):
            layer = torch.nn.functional.avg_pool2d(layer, 2)
        if self.protocol.region(*layer.shape[-2:]) != (height, width):
            raise UserError(
                f"{file} is {layer.shape[2]}x{layer.shape[1]}, but the scored region is"
                f" {width}x{height}. A prediction has the size of the angle planes or the mosaic."
            )
        layer = layer[None, :, :height, :width]
        grey = mixed.shape[1] == 1
        return layer.mean(1, keepdim=True) if grey else layer.expand(mixed.shape)
