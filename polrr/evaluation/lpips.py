"""LPIPS (Zhang et al. 2018), computed by torchmetrics."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from polrr.models.vgg_weights import load_vgg
from polrr.utils.errors import UserError, import_extra, require

BACKBONES = {"vgg16": "VGG-16", "alexnet": "AlexNet"}
# The backbones' pooling leaves nothing of a smaller image.
SMALLEST_SIDE = 32


class LPIPS:
    """Scores differ by backbone, so the title names it. Grey is repeated in three channels."""

    higher_is_better = False

    def __init__(self, backbone: str = "vgg16", vgg16_weights: str | None = None) -> None:
        require(backbone in BACKBONES, "backbone", backbone, " or ".join(BACKBONES))
        untrained = backbone == "vgg16" and vgg16_weights == "random"
        self.title = f"LPIPS ({'untrained ' if untrained else ''}{BACKBONES[backbone]})"
        self.network = _on_vgg(vgg16_weights) if backbone == "vgg16" else _on_alexnet()

    @torch.no_grad()
    def __call__(self, estimate: Tensor, truth: Tensor) -> float:
        if min(truth.shape[-2:]) < SMALLEST_SIDE:
            raise UserError(
                f"LPIPS needs images of {SMALLEST_SIDE} pixels a side or more, and one is"
                f" {truth.shape[-1]}x{truth.shape[-2]}. Leave it out of metrics=."
            )
        images = (each.expand(-1, 3, -1, -1) for each in (estimate, truth))
        return float(self.network.to(truth.device)(*images, normalize=True))


def _network(name: str, **options: bool) -> Any:
    """The public class takes no weights, and so would need a second copy of VGG-16."""
    module = import_extra("torchmetrics.functional.image.lpips", "lpips")
    network = module._LPIPS(net=name, pretrained=False, **options)
    # torchmetrics cannot load this file of its own, whose format torch now calls unsafe.
    file = Path(str(module.__file__)).with_name("lpips_models") / f"{name}.pth"
    network.load_state_dict(torch.load(file, "cpu", weights_only=False), strict=False)
    return network


def _on_vgg(weights: str | None) -> nn.Module:
    trained = load_vgg("vgg16", weights).layers.values()
    network = _network("vgg", pnet_rand=True)
    layers = (each for each in network.net.modules() if isinstance(each, nn.Conv2d))
    for layer, source in zip(layers, trained, strict=True):
        layer.load_state_dict(source.state_dict())
    return network


def _on_alexnet() -> nn.Module:
    try:
        return _network("alex")
    except OSError as error:
        from torchvision.models import AlexNet_Weights

        raise UserError(
            f"AlexNet's weights could not be downloaded ({error}). Fetch"
            f" {AlexNet_Weights.DEFAULT.url} elsewhere, into {torch.hub.get_dir()}/checkpoints."
        ) from error
