"""A method as polrr runs it: given its input in the form that it declares, at its precision."""

from collections.abc import Mapping
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polrr.models.separation import Separation
from polrr.models.unet import pad_to_multiple
from polrr.polarization.frames import Frames
from polrr.polarization.stokes import ANGLES, from_angles, mean_of_angles
from polrr.utils.errors import UserError, require
from polrr.utils.hardware import autocast, check_precision


def check_angles(angles: int) -> None:
    require(angles in (1, 3, 4), "angles", angles, "4, 3, or 1 for the intensity alone")


class Separator(nn.Module):
    """Maps `Frames` of any form and size to a `Separation`, whatever the network takes.

    | The network's class declares | It gets           | It gives                      |
    | nothing                      | `(B C, 4, H, W)`  | `(B C, 1, H, W)`              |
    | `all_colours = True`         | `(B, C, 4, H, W)` | `(B, C, H, W)`                |
    | `sensor_resolution = True`   | `Frames`          | `(B, C, *frames.sensor_size)` |

    With `size_multiple = N`, the planes are padded to multiples of N and the outputs are cropped
    back. With `takes_targets = True`, it also gets the targets in training, in its layers' form.

    `angles=3` replaces I4 by I1 + I3 - I2, and `angles=1` gives every plane their mean. Unless
    `supervise_reflection`, R is only an inner activation, and is not reported outside training.
    """

    def __init__(
        self,
        network: nn.Module,
        angles: int = 4,
        supervise_reflection: bool = True,
        precision: str = "auto",
    ) -> None:
        super().__init__()
        check_angles(angles)
        check_precision(precision)
        self.network = channels_last(network)
        self.angles = angles
        self.supervise_reflection = supervise_reflection
        self.precision = precision
        self.sensor_resolution: bool = getattr(network, "sensor_resolution", False)
        self.all_colours: bool = self.sensor_resolution or getattr(network, "all_colours", False)
        self.takes_targets: bool = getattr(network, "takes_targets", False)
        self.size_multiple: int = getattr(network, "size_multiple", 1)

    def forward(
        self,
        frames: Frames | Tensor,
        at_planes: bool = False,
        targets: Mapping[str, Tensor] | None = None,
    ) -> Separation:
        """Layers `(B, C, ...)` at the network's own resolution or, if `at_planes`, the planes'.

        A bare `(B, 4, H, W)` tensor is a batch of grey angle planes, and gives `(B, 1, H, W)`.
        """
        if isinstance(frames, Tensor):
            frames = _as_frames(frames)
        samples = frames.samples
        # With nothing to differentiate, layers may take their faster path for inference.
        needs_gradient = samples.requires_grad or any(p.requires_grad for p in self.parameters())
        with torch.set_grad_enabled(torch.is_grad_enabled() and needs_gradient):
            result = self._adapted(frames, targets)
        if not (self.training or self.supervise_reflection):
            result.reflection = None
        if at_planes and self.sensor_resolution and frames.layout:
            return result.map_layers(lambda layer: F.avg_pool2d(layer, 2))
        return result

    def train(self, mode: bool = True) -> Self:
        """A frozen normalization layer keeps its running statistics as well as its weights."""
        super().train(mode)
        for module in self.modules():
            frozen = [not each.requires_grad for each in module.parameters(recurse=False)]
            if getattr(module, "track_running_stats", False) and frozen and all(frozen):
                module.eval()
        return self

    def _adapted(self, frames: Frames, targets: Mapping[str, Tensor] | None) -> Separation:
        padded = self._padded(frames)
        given: list[Any] = [padded.map(self._ablated)]
        if not self.sensor_resolution:
            given = [given[0].samples if self.all_colours else given[0].samples.flatten(0, 1)]
        if self.takes_targets and self.training and targets is not None:
            given.append({name: self._target(x, frames) for name, x in targets.items()})
        with autocast(frames.samples.device, self.precision):
            result = self.network(*given)
        result = result if isinstance(result, Separation) else Separation(*result)
        outputs = {name: x.float() for name, x in (result.layers | result.named).items()}
        if self.size_multiple > 1:
            outputs = {name: _cropped(x, padded, frames) for name, x in outputs.items()}
        if not self.all_colours and frames.colours > 1:
            outputs = {name: unfold_colours(x, frames.colours) for name, x in outputs.items()}
        return Separation(**outputs)

    def _padded(self, frames: Frames) -> Frames:
        """Unless the network works on the sensor's samples, they are also developed to planes."""
        if not self.sensor_resolution:
            frames = Frames(frames.planes())
        if self.size_multiple == 1:
            return frames
        # A mirror continues the pattern of a colour mosaic.
        mode = "reflect" if frames.bayer else "replicate"
        samples = pad_to_multiple(frames.samples.flatten(1, 2), self.size_multiple, mode)
        mask, scale = frames.mask, 2 if frames.layout else 1
        mask = None if mask is None else pad_to_multiple(mask, scale * self.size_multiple)
        return Frames(samples.unflatten(1, (-1, 4)), frames.layout, frames.bayer, mask)

    def _target(self, target: Tensor, frames: Frames) -> Tensor:
        is_fine = bool(frames.layout) and target.shape[-2:] == frames.sensor_size
        if is_fine and not self.sensor_resolution:
            target, is_fine = F.avg_pool2d(target, 2), False
        target = pad_to_multiple(target, self.size_multiple * (2 if is_fine else 1))
        return target if self.all_colours else fold_colours(target, frames.colours)

    def _ablated(self, planes: Tensor) -> Tensor:
        if self.angles == 3:
            return from_angles(planes[:, :, :3], ANGLES[:3])
        return mean_of_angles(planes).expand_as(planes) if self.angles == 1 else planes


def _as_frames(planes: Tensor) -> Frames:
    if planes.ndim != 4 or planes.shape[1] != 4 or not planes.is_floating_point():
        raise UserError(
            f"Expected float angle planes of shape (B, 4, H, W), got {planes.dtype}"
            f" {tuple(planes.shape)}. polrr.read(path) makes them from a file."
        )
    return Frames(planes.float()[:, None])


def _cropped(output: Tensor, padded: Frames, frames: Frames) -> Tensor:
    """An output of any other size than the planes' or the sensor's stays as it is."""
    sizes = (padded.size, frames.size), (padded.sensor_size, frames.sensor_size)
    for padded_size, (height, width) in sizes:
        if output.shape[-2:] == padded_size:
            return output[..., :height, :width]
    return output


def fold_colours(image: Tensor, colours: int) -> Tensor:
    """`(B, C K, ...)` as `(B C, K, ...)`. What the colours share is repeated for each."""
    if image.ndim < 2 or image.shape[1] % colours:
        return image.repeat_interleave(colours, 0)
    return image.unflatten(1, (colours, -1)).flatten(0, 1)


def unfold_colours(output: Tensor, colours: int) -> Tensor:
    """`(B C, K, ...)` as `(B, C K, ...)`."""
    return output.reshape(len(output) // colours, -1, *output.shape[2:])


def channels_last(module: nn.Module) -> nn.Module:
    """The layout in which convolutions are fastest on CPUs and tensor cores alike."""
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
            layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
    return module
