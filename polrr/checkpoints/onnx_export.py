"""ONNX export with a free height and width, checked against PyTorch."""

import warnings
from typing import Any

import torch
from torch import Tensor, nn

from polrr.camera import Camera
from polrr.models.separator import Separator
from polrr.polarization.frames import Frames
from polrr.polarization.mosaic import binomial_blur, join_mosaic, split_mosaic
from polrr.utils.errors import UserError, import_extra

OPSET = 18
TOLERANCE = 1e-3
TRACED_SHAPE = (2, 4, 200, 312)
# Neither is the traced size, nor a multiple of anything that the models pad to.
CHECKED_SHAPES = ((1, 4, 67, 93), (3, 4, 301, 210))


class FromPlanes(nn.Module):
    """Grey angle planes `(B, 4, H, W)` to layers `(B, 1, H, W)`."""

    names: tuple[str, ...] = ("planes",)

    def __init__(self, model: Separator) -> None:
        super().__init__()
        self.model = model

    def forward(self, planes: Tensor) -> dict[str, Tensor]:
        return self.model(planes).layers

    def example(self, shape: tuple[int, ...]) -> tuple[Tensor, ...]:
        generator = torch.Generator().manual_seed(0)
        texture = binomial_blur(torch.rand(shape[0], 2, *shape[2:], generator=generator))
        polarizers = torch.tensor([0.9, 0.7, 0.1, 0.3]).view(4, 1, 1)
        planes = 0.7 * texture[:, :1] + 0.4 * polarizers * texture[:, 1:]
        # Coarse levels make angles tie, as in real files, which tries atan2's special cases.
        planes = planes.where(texture[:, :1] < 0.6, planes.roll(2, 1))
        return ((8 * planes).round().clamp(0, 8) / 8,)

    def free_axes(self) -> Any:
        return ({0: "batch", 2: "height", 3: "width"},)


class FromMosaic(FromPlanes):
    """A camera's values `(H, W)`, and the one that is white, to layers `(H, W)` or `(H, W, 3)`."""

    names = ("mosaic", "white")

    def __init__(self, model: Separator, camera: Camera) -> None:
        super().__init__(model)
        self.camera = camera

    def forward(self, mosaic: Tensor, white: Tensor) -> dict[str, Tensor]:  # type: ignore[override]
        camera = self.camera
        light = ((mosaic - camera.black_level) / (white - camera.black_level)).clamp(0, 1)
        planes = split_mosaic(light ** (camera.gamma or 1), camera.layout)
        result = self.model(Frames(planes[None, None], camera.layout, camera.bayer))
        outputs = {
            name: x[0].permute(1, 2, 0) if camera.bayer else x[0, 0]
            for name, x in result.layers.items()
        }
        if (errors := result.named.get("expected_error")) is not None:
            outputs["expected_error"] = errors.square().mean().sqrt()
        return outputs

    def example(self, shape: tuple[int, ...]) -> tuple[Tensor, ...]:
        [planes] = super().example((1, 4, *(side // 2 * 2 for side in shape[2:])))
        black, white = self.camera.black_level, self.camera.black_level + 4095
        return join_mosaic(planes[0], self.camera.layout) * 4095 + black, torch.tensor(float(white))

    def free_axes(self) -> Any:
        height, width = (4 * torch.export.Dim(name, min=4) for name in ("rows", "columns"))
        return {0: height, 1: width}, None


def export_onnx(graph: FromPlanes) -> tuple[bytes, float]:
    """The file's content, and its largest difference from PyTorch under ONNX Runtime."""
    runtime = import_extra("onnxruntime", "export")
    import_extra("onnxscript", "export")
    example = graph.eval().example(TRACED_SHAPE)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            graph,
            example,
            input_names=graph.names,
            output_names=list(graph(*example)),
            dynamic_shapes=graph.free_axes(),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    content = program.model_proto.SerializeToString()

    session = runtime.InferenceSession(content, providers=["CPUExecutionProvider"])
    largest = 0.0
    examples = list(map(graph.example, CHECKED_SHAPES))
    # A camera's first frames are often black.
    examples.append((0 * examples[0][0], *examples[0][1:]))
    for inputs in examples:
        feed = {name: each.numpy() for name, each in zip(graph.names, inputs, strict=True)}
        for ours, theirs in zip(graph(*inputs).values(), session.run(None, feed), strict=True):
            difference = (ours - torch.from_numpy(theirs)).abs().nan_to_num(1).max()
            largest = max(float(difference), largest)
    if largest > TOLERANCE:
        raise UserError(
            f"The ONNX model differs from PyTorch's by {largest:.2g}, so it was not written."
        )
    return content, largest
