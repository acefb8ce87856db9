"""From the authors' TensorFlow checkpoint and MatConvNet VGG to a polrr checkpoint."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import torch
from numpy.typing import NDArray
from torch import Tensor

from polrr.checkpoints.format import Architecture, Checkpoint
from polrr.utils.building import Spec
from polrr.utils.errors import UserError, import_extra

Arrays = Mapping[str, NDArray[Any]]
NETWORKS = {"f": "Ref_g_", "g": "Tran_g_"}


def _layer_names() -> dict[str, str]:
    """A U-Net's layers, by polrr's name and by the authors'."""
    names = {"entry": "conv1_1", "stem": "conv1_2"}
    for level in range(4):
        names[f"decoder.{level}.upsample"] = f"up_{level + 1}/up_conv1"
        for number, layer in enumerate(("first", "second"), 1):
            names[f"encoder.{level}.{layer}"] = f"conv{level + 2}_{number}"
            names[f"decoder.{level}.{layer}"] = f"conv{level + 6}_{number}"
    return names


def read_tensorflow_variables(path: Path) -> Arrays:
    """`path` is the checkpoint's folder, its prefix, or one of its files."""
    indexes = (
        sorted(path.glob("*.index"))
        if path.is_dir()
        else [Path(f"{path}.index"), path.with_suffix(".index")]
    )
    indexes = list(dict.fromkeys(index for index in indexes if index.is_file()))
    if len(indexes) != 1:
        raise UserError(
            f"{path} matches {len(indexes)} TensorFlow checkpoints. Give the folder that holds one"
            " model.ckpt.index and its .data file, or the .index file."
        )
    tensorflow = import_extra("tensorflow", "convert")
    try:
        reader = tensorflow.train.load_checkpoint(str(indexes[0].with_suffix("")))
        names = reader.get_variable_to_shape_map()
        return {
            name: reader.get_tensor(name) for name in names if name.endswith(("weights", "biases"))
        }
    except (tensorflow.errors.OpError, ValueError, IndexError, RuntimeError) as error:
        raise UserError(f"{path} is incomplete or corrupt ({error}). Download it again.") from error


def read_matconvnet(path: Path) -> dict[str, Tensor]:
    """`conv1_1` and `conv1_2` of `imagenet-vgg-verydeep-19.mat`."""
    try:
        layers = scipy.io.loadmat(path, appendmat=False)["layers"][0]
        first, second = (_convolution(*layers[index][0][0][2][0]) for index in (0, 2))
    except Exception as error:  # SciPy reports damage as whatever its parser trips on.
        raise UserError(
            f"{path} is missing, or is not MatConvNet's VGG ({error}). Give"
            " imagenet-vgg-verydeep-19.mat as vgg=."
        ) from error
    return {
        f"{name}.{kind}": tensor
        for name, layer in (("conv1_1", first), ("conv1_2", second))
        for kind, tensor in layer.items()
    }


def _convolution(kernel: NDArray[Any], bias: NDArray[Any]) -> dict[str, Tensor]:
    """Both sources store kernels as HWIO, and torch as OIHW."""
    weight = torch.tensor(np.ascontiguousarray(kernel.transpose(3, 2, 0, 1), np.float32))
    return {"weight": weight, "bias": torch.tensor(bias.ravel(), dtype=torch.float32)}


def released_checkpoint(variables: Arrays, vgg: Mapping[str, Tensor], source: Path) -> Checkpoint:
    weights = dict(vgg)
    for network, prefix in NETWORKS.items():
        for ours, theirs in _layer_names().items():
            try:
                layer = _convolution(
                    *(variables[f"{prefix}{theirs}/{k}"] for k in ("weights", "biases"))
                )
            except KeyError as error:
                raise UserError(
                    f"{source} lacks {error}. Give the authors' released checkpoint."
                ) from error
            weights |= {f"{network}.{ours}.{kind}": tensor for kind, tensor in layer.items()}
    settings = {"_target_": "polrr.models.Released", "width": len(weights["f.entry.bias"])}
    checkpoint = Checkpoint(
        Architecture(Spec.parse("model", settings)),
        weights,
        "Lei et al., released",
        path=source,
    )
    checkpoint.restore()  # Refuses weights of the wrong shape now, rather than on first use.
    return checkpoint
