"""`decompose`: DoubleDIP on one or two mixtures of two ordinary images."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra
import torch
from torch import Tensor
from torch.nn import functional as F

from polrr.camera import Camera
from polrr.camera.images import quantize, read_image, to_picture, write_png
from polrr.commands.job import job
from polrr.evaluation.metrics import psnr
from polrr.evaluation.pictures import shrink
from polrr.losses.objective import Objective
from polrr.losses.terms import parse_terms
from polrr.models.vgg_weights import VGGSettings, load_vgg
from polrr.studies.double_dip import SMALLEST_SIDE, FitSettings, decompose
from polrr.utils.errors import UserError, require
from polrr.utils.files import output_folder, refuse_existing, write_json
from polrr.utils.hardware import ComputeConfig, describe_device

log = logging.getLogger(__name__)

MIXTURE_FILES = ("mixture.png", "other_mixture.png")
LAYER_FILES = ("layer_1.png", "layer_2.png")
SCORES_FILE = "scores.json"


@dataclass
class Config(ComputeConfig, FitSettings):
    input: str | None
    other_input: str | None
    first: str | None
    second: str | None
    shares: list[float] | None
    side: int
    loss: dict[str, dict[str, Any]]
    vgg: VGGSettings
    output: str | None

    def __post_init__(self) -> None:
        ComputeConfig.__post_init__(self)
        FitSettings.__post_init__(self)
        if (bool(self.first), bool(self.second)) != (not self.input,) * 2:
            raise UserError("Give a mixture as input=, or two images to mix as first= and second=.")
        require(bool(self.input) or not self.other_input, "other_input", self.other_input, "input=")
        if self.shares is not None:
            require(not self.input, "shares", self.shares, "first= and second= to mix")
            valid = len(set(self.shares)) == len(self.shares) == 2
            valid = valid and all(0 <= share <= 1 for share in self.shares)
            require(valid, "shares", self.shares, "two different ones from 0 to 1, as [0.7,0.3]")
        require(self.side >= SMALLEST_SIDE, "side", self.side, f"{SMALLEST_SIDE} or more")


@hydra.main(config_name="decompose")
@job(Config)
def main(config: Config) -> None:
    terms = parse_terms(config.loss)
    for name, term in terms.items():
        require(not term.targets, f"loss.{name}", term.names, "layers alone: there is no truth")
    mixtures, truths = (_given(config), None) if config.input else _made(config)

    needs_vgg = any(term.spec.needs_vgg for term in terms.values())
    vgg = load_vgg(config.vgg.architecture, config.vgg.weights) if needs_vgg else None
    objective = Objective(terms, vgg, config.torch_device, config.precision)
    output = output_folder(config.output, "decompose")
    refuse_existing(output / name for name in (*MIXTURE_FILES, *LAYER_FILES, SCORES_FILE))
    log.info(f"Running on {describe_device(config.torch_device, config.precision)}.")
    layers = decompose(mixtures.to(config.torch_device), objective, config).cpu()
    if not layers.isfinite().all():
        raise UserError(f"The fit diverged at lr={config.lr}. Lower it.")

    for names, images in ((MIXTURE_FILES, mixtures), (LAYER_FILES, layers)):
        for name, image in zip(names, images, strict=False):
            write_png(output / name, quantize(image))
    if truths is not None:
        scores = _scores(layers.clamp(0, 1), truths, mixtures)
        write_json(output / SCORES_FILE, scores)
        log.info(
            f"Layers at {scores['psnr']:.2f} dB; half a mixture for each scores"
            f" {scores['even_split']:.2f} dB."
        )
    log.info(f"Wrote the layers to {output}.")


def _given(config: Config) -> Tensor:
    paths = [path for path in (config.input, config.other_input) if path]
    images = [_read(path) for path in paths]
    if images[0].shape[1:] != images[-1].shape[1:]:
        raise UserError(f"{' and '.join(paths)} differ in size. Give two aligned mixtures.")
    mixtures = shrink(torch.stack(torch.broadcast_tensors(*images)), config.side)
    if min(mixtures.shape[2:]) < SMALLEST_SIDE:
        raise UserError(f"{paths[0]} is under {SMALLEST_SIDE} pixels a side at side={config.side}.")
    return mixtures


def _made(config: Config) -> tuple[Tensor, Tensor]:
    """The mixtures, and their true layers: half of each image."""
    paths = config.first or "", config.second or ""
    first, second = torch.broadcast_tensors(*(_centre_square(_read(x), config.side) for x in paths))
    mixtures = [second.lerp(first, share) for share in config.shares or [0.5]]
    return torch.stack(mixtures), torch.stack([first, second]) / 2


def _scores(layers: Tensor, truths: Tensor, mixtures: Tensor) -> dict[str, Any]:
    """Nothing says which layer is which, so each score takes the better of the two orders."""

    def orders(pair: Tensor) -> list[float]:
        return [
            sum(map(psnr, ordered, truths, strict=True)) / 2 for ordered in (pair, pair.flip(0))
        ]

    halves = (mixtures / 2).expand_as(truths)
    return {
        "psnr": max(orders(layers)),
        "orders": orders(layers),
        "even_split": max(orders(halves)),
    }


def _read(path: str) -> Tensor:
    return to_picture(read_image(Path(path), Camera()), Path(path))


def _centre_square(image: Tensor, side: int) -> Tensor:
    length = min(image.shape[1:])
    top, left = ((extent - length) // 2 for extent in image.shape[1:])
    window = image[None, :, top : top + length, left : left + length]
    return F.interpolate(window, (side, side), mode="bilinear", antialias=True)[0]
