"""PolaRGB, the colour dataset of Yao et al. 2025, as it is downloaded."""

import math
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from polrr.camera import Camera
from polrr.camera.images import read_image, to_picture
from polrr.data.example import Example
from polrr.polarization.frames import Frames
from polrr.polarization.stokes import ANGLES
from polrr.utils.errors import UserError, require
from polrr.utils.files import natural_key

# The folders that hold input/ and gt/. There is no val/, so scenes of train/ are held out.
TRAINING_PARTS = ("train/easy", "train/hard")
PARTS = {"train": TRAINING_PARTS, "val": TRAINING_PARTS, "test": ("test",)}
DESCRIPTION = "PolaRGB's colour images at four angles, with the stored values taken as linear"


@dataclass(frozen=True)
class View:
    name: str
    scene: str
    angles: list[Path]
    truth: Path


class PolaRGB:
    """`ROOT/{train/easy,train/hard,test}/{input,gt}/SCENE/ID_{000,045,090,135,rgb}.png`.

    A scene has many views and one truth, shot without the glass, so there is no R. Validation takes
    `val_share` of the training scenes, and scores `val_views` views of each.

    It has no `files`, and so is never cached: the decoded views would outweigh the download.
    """

    def __init__(
        self,
        root: Path,
        split: str,
        camera: Camera,
        val_share: float = 0.05,
        val_views: int = 8,
        targets: Collection[str] = (),
    ) -> None:
        require(split in PARTS, "split", split, " or ".join(PARTS))
        require(0 <= val_share < 1, "dataset.val_share", val_share, "from 0 to below 1")
        require(val_views > 0, "dataset.val_views", val_views, "1 or more")
        for key in ("gamma", "black_level", "white_level"):
            value, default = getattr(camera, key), getattr(Camera(), key)
            expected = "none with dataset=polargb, whose scores are on the stored values"
            require(value == default, f"camera.{key}", value, expected)

        self.gives_planes = "transmission_planes" in targets
        self.views = _find_views(root, split)
        if split != "test":
            held_out = _held_out({view.scene for view in self.views}, val_share)
            if split == "train":
                self.views = [view for view in self.views if view.scene not in held_out]
            else:
                scenes = ([x for x in self.views if x.scene == scene] for scene in held_out)
                self.views = [x for each in scenes for x in _spread(each, val_views)]
        self.names = [view.name for view in self.views]

    def __len__(self) -> int:
        return len(self.views)

    def __getitem__(self, index: int) -> Example:
        view = self.views[index]
        truths = [view.truth]
        if self.gives_planes:
            stem = view.truth.name.removesuffix("rgb.png")
            truths = [view.truth.with_name(f"{stem}{angle:03}.png") for angle in ANGLES]
            if missing := [file for file in truths if not file.exists()]:
                raise UserError(
                    f"{missing[0]} is missing, and the loss needs the truth's angles. Download it."
                )
        files = [*view.angles, *truths]
        images = [_read_colour(file) for file in files]
        for file, image in zip(files, images, strict=True):
            if image.shape != images[0].shape:
                sizes = [f"{each.shape[2]}x{each.shape[1]}" for each in (image, images[0])]
                raise UserError(
                    f"{file} is {sizes[0]}, but {files[0]} is {sizes[1]}. A scene's files need one"
                    " size; download them again."
                )
        mixed = Frames(torch.stack(images[:4], dim=1)[None])
        truth = Frames(torch.stack(images[4:], dim=1)[None]) if self.gives_planes else images[4]
        return Example(view.name, mixed, truth, description=DESCRIPTION)


def _read_colour(file: Path) -> Tensor:
    return to_picture(read_image(file, Camera()), file).expand(3, -1, -1)


def _find_views(root: Path, split: str) -> list[View]:
    parts = [root / part for part in PARTS[split] if (root / part / "input").is_dir()]
    if not parts:
        raise UserError(
            f"{root} has no {' or '.join(f'{part}/input/' for part in PARTS[split])}. Set data.root"
            " to the folder that holds PolaRGB's train/ and test/."
        )
    return [
        view
        for part in parts
        for scene in _visible(part / "input", "*/")
        for view in _views_of(scene, part.relative_to(root).parts[1:])
    ]


def _views_of(scene: Path, prefix: tuple[str, ...]) -> Iterator[View]:
    files = dict.fromkeys(_visible(scene, "*_*.png"))
    truth_folder = scene.parents[1] / "gt" / scene.name
    truths = _visible(truth_folder, "*_rgb.png")
    if files and not truths:
        raise UserError(f"{truth_folder} has no ID_rgb.png, the truth of {scene}. Download it.")
    for stem in dict.fromkeys(file.name.rpartition("_")[0] for file in files):
        angles = [scene / f"{stem}_{angle:03}.png" for angle in ANGLES]
        if missing := [file for file in angles if file not in files]:
            raise UserError(f"{missing[0]} is missing. Download it, or remove {stem}_*.png there.")
        yield View("/".join([*prefix, scene.name, stem]), scene.name, angles, truths[0])


def _visible(folder: Path, pattern: str) -> list[Path]:
    found = (each for each in folder.glob(pattern) if not each.name.startswith("."))
    return sorted(found, key=lambda each: natural_key(each.name))


def _held_out(scenes: set[str], share: float) -> list[str]:
    """Chosen by name alone, so a name under both easy/ and hard/ is held out of both."""
    count = min(math.ceil(share * len(scenes)), len(scenes) - 1)
    return sorted(scenes, key=lambda scene: (zlib.crc32(ascii(scene).encode()), scene))[:count]


def _spread(views: list[View], most: int) -> list[View]:
    count = min(most, len(views))
    return [views[index * len(views) // count] for index in range(count)]
