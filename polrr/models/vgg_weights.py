"""Where VGG's weights come from. One network is never substituted for another."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from polrr.models.tensor_files import load_tensors
from polrr.models.vgg import VGG
from polrr.utils.errors import UserError

log = logging.getLogger(__name__)

# torchvision's weights. Its own files are in a format that torch no longer opens safely.
REPOSITORIES = {"vgg16": "timm/vgg16.tv_in1k", "vgg19": "timm/vgg19.tv_in1k"}
FILE = "model.safetensors"
SOURCES = {k: f"https://huggingface.co/{x}/resolve/main/{FILE}" for k, x in REPOSITORIES.items()}


@dataclass
class VGGSettings:
    architecture: str
    weights: str | None


def load_vgg(architecture: str, weights: str | None = None) -> VGG:
    """torchvision's ImageNet weights, or those in the file `weights`.

    `weights="random"` gives a fixed, untrained network, for tests and timings.
    """
    vgg = VGG(architecture)
    if weights == "random":
        log.warning("VGG has random weights, which is good only for tests and timings.")
        _randomize(vgg)
        return vgg
    if weights:
        _assign(vgg, _read(Path(weights), architecture), weights)
    else:
        _assign(vgg, _download(architecture), SOURCES[architecture])
    return vgg


def _download(architecture: str) -> Mapping[str, Tensor]:
    from huggingface_hub import hf_hub_download

    try:
        return load_file(hf_hub_download(REPOSITORIES[architecture], FILE))
    except Exception as error:  # The HTTP clients share no base class for their failures.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise UserError(
            f"The {architecture} weights could not be downloaded ({cause})."
            f" Fetch {SOURCES[architecture]} elsewhere and pass vgg.weights=FILE."
        ) from error


def _read(path: Path, architecture: str) -> dict[str, Tensor]:
    fix = f"Download {SOURCES[architecture]} and pass it as vgg.weights=FILE."
    if path.suffix != ".safetensors":
        return load_tensors(path, fix)
    try:
        return load_file(path)
    except (SafetensorError, OSError) as error:
        raise UserError(f"{path} is missing, truncated or corrupt. {fix}") from error


def _assign(vgg: VGG, stored: Mapping[str, Tensor], path: str) -> None:
    # torchvision numbers its layers in sequence, counting each ReLU and pool.
    wanted = {}
    for position, name in enumerate(vgg.layers):
        index = 2 * position + int(name[len("conv")]) - 1
        for kind in ("weight", "bias"):
            wanted[f"{name}.{kind}"] = stored.get(f"features.{index}.{kind}")
    try:
        vgg.layers.load_state_dict(wanted, assign=True)
    except RuntimeError as error:
        raise UserError(
            f"{path} does not hold torchvision's {vgg.architecture} weights. Set vgg= to the"
            f" network that it does hold, or download {SOURCES[vgg.architecture]}."
        ) from error
    vgg.float().requires_grad_(False)


def _randomize(vgg: VGG) -> None:
    generator = torch.Generator().manual_seed(0)
    for parameter in vgg.parameters():
        parameter.data = torch.zeros(parameter.shape)
        if parameter.ndim > 1:
            nn.init.kaiming_normal_(parameter, generator=generator)
