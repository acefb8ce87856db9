"""The checkpoint format: tensors and plain values only, so that opening one cannot run code."""

import io
import logging
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

import polrr
from polrr.checkpoints.migrations import MIGRATIONS
from polrr.checkpoints.origin import Origin, code_folder
from polrr.models.separator import Separator
from polrr.models.tensor_files import load_tensors
from polrr.models.vgg import VGG
from polrr.utils.building import Spec, import_class, is_trusted
from polrr.utils.errors import UserError
from polrr.utils.files import atomic_write
from polrr.utils.hashing import digest
from polrr.utils.source_code import code_digest, own_files

log = logging.getLogger(__name__)

FORMAT_VERSION = 3
EDITED = " (edited code)"
SHIPPED_WEIGHTS = Path(__file__).with_name("stokes.pt")


@dataclass
class Architecture:
    """All that it takes to rebuild a model, short of its weights."""

    spec: Spec
    vgg: str | None = None
    angles: int = 4
    supervise_reflection: bool = True

    def build(self, vgg: VGG | None = None, precision: str = "auto") -> Separator:
        """Without `vgg`, its layers are left for a checkpoint's weights to fill."""
        network = self.spec.build(vgg=vgg or (VGG(self.vgg) if self.vgg else None))
        return Separator(network, self.angles, self.supervise_reflection, precision)


@dataclass
class Checkpoint:
    architecture: Architecture
    weights: Mapping[str, Tensor]
    # Names the method in reports and tables.
    label: str
    step: int = 0
    origin: Origin = field(default_factory=Origin)
    # What resuming needs; only a run's `last.pt` has it.
    training: dict[str, Any] | None = None
    path: Path | None = None

    def save(self, path: Path) -> None:
        content = {
            "format_version": FORMAT_VERSION,
            "polrr_version": polrr.__version__,
            "architecture": self.architecture.spec.settings(),
            "vgg": self.architecture.vgg,
            "angles": self.architecture.angles,
            "supervise_reflection": self.architecture.supervise_reflection,
            "model": _on_cpu(self.weights),
            "label": self.label,
            "step": self.step,
            "origin": asdict(self.origin),
            "training": _on_cpu(self.training),
        }
        # Through memory, because torch.save reports a full disk as an obscure RuntimeError.
        buffer = io.BytesIO()
        torch.save(content, buffer)
        with atomic_write(path, durable=True) as stream:
            stream.write(buffer.getbuffer())

    def restore(self, precision: str = "auto") -> Separator:
        spec = self.architecture.spec
        if spec.takes("pretrained"):  # The checkpoint holds those weights too: download nothing.
            spec = replace(spec, arguments=spec.arguments | {"pretrained": False})
        separator = replace(self.architecture, spec=spec).build(precision=precision)
        try:
            separator.network.load_state_dict(self.weights)
        except RuntimeError as error:
            detail = str(error).splitlines()[-1].strip()[:200]
            raise UserError(
                f"{self.path}: its weights do not fit {self.architecture.spec.name}"
                f" ({detail}). Use the class that it was trained with, or another checkpoint."
            ) from error
        if not all_finite(self.weights):
            raise UserError(f"{self.path} holds NaN or infinite weights. Use another checkpoint.")
        return separator


def _on_cpu(value: Any) -> Any:
    """So that a GPU run's files open on any machine."""
    if isinstance(value, Mapping):
        return {key: _on_cpu(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_on_cpu, value))
    return value.detach().cpu() if isinstance(value, Tensor) else value


def all_finite(weights: Mapping[str, Tensor]) -> bool:
    return all(bool(tensor.isfinite().all()) for tensor in weights.values())


def locate(path: str | Path | None, name: str = "best.pt") -> Path:
    """A file, the checkpoint `name` of a run's folder, or for None the weights in the package."""
    if path is None:
        return SHIPPED_WEIGHTS
    path = Path(path)
    if not path.is_dir():
        return path
    folder = path / "checkpoints" if (path / "checkpoints").is_dir() else path
    if not (folder / name).exists() and (folder / "last.pt").exists():
        log.warning(f"{path} was stopped before it had a {name}, so this is its last.pt.")
        return folder / "last.pt"
    return folder / name


def read_checkpoint(
    path: Path, model_class: str | type[nn.Module] | None = None, how_to_name: str = "model_class="
) -> Checkpoint:
    """Never imports a class that only the checkpoint names: `model_class` must name it too."""
    content = load_tensors(path, "Give a run's folder or one of its checkpoints, or copy it again.")
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise UserError(f"{path} has format {version}, from a newer polrr. Upgrade polrr.")
    try:
        for older in range(content["format_version"], FORMAT_VERSION):
            content = MIGRATIONS[older](content, path)
        spec = _spec(path, content["architecture"], model_class, how_to_name)
        architecture = Architecture(
            spec, content["vgg"], content["angles"], content["supervise_reflection"]
        )
        origin = Origin(**content["origin"])
        details = content["label"], content["step"], origin, content["training"]
        checkpoint = Checkpoint(architecture, dict(content["model"]), *details, path)
    except (KeyError, TypeError) as error:
        raise UserError(
            f"{path} is not a polrr checkpoint. Give one that train or convert wrote."
        ) from error
    return _marked_if_edited(checkpoint, content["architecture"]["_target_"])


def _marked_if_edited(checkpoint: Checkpoint, stored_name: str) -> Checkpoint:
    """Weights in a class that has been edited since are another method, with another label."""
    origin, name = checkpoint.origin, checkpoint.architecture.spec.cls.__module__
    if stored_name not in origin.code:
        return checkpoint
    now = code_digest(own_files(name).values())
    if now == origin.code[stored_name]:
        return checkpoint
    log.warning(
        f"The code of {stored_name} has changed since {checkpoint.path} was trained, so its results"
        f" may have too. The run's folder has the code as it was, in {code_folder(origin.code)}."
    )
    origin = replace(origin, recipe=digest(origin.recipe, now))
    label = checkpoint.label.removesuffix(EDITED) + EDITED
    return replace(checkpoint, origin=origin, label=label)


def _spec(
    path: Path,
    settings: dict[str, Any],
    model_class: str | type[nn.Module] | None,
    how_to_name: str,
) -> Spec:
    name = str(settings["_target_"])
    if is_trusted(name):
        return Spec.parse("model", settings)
    if model_class is None or (isinstance(model_class, str) and is_trusted(model_class)):
        raise UserError(
            f"{path} was trained with {name}, a class outside polrr. If you trust that code, name"
            f" it again with {how_to_name}."
        )
    if isinstance(model_class, str):
        settings = {**settings, "_target_": model_class}
        model_class = import_class(model_class, "model_class")
    return Spec.parse("model", settings, model_class)


def load(
    checkpoint: str | Path | None = None,
    *,
    device: str | torch.device = "cpu",
    precision: str = "auto",
    model_class: str | type[nn.Module] | None = None,
) -> Separator:
    """The model in a checkpoint or a run's folder, ready for inference. By default, polrr's own.

    Call it on `Frames`, or on `(B, 4, H, W)` angle planes such as those from `polrr.read`.
    """
    separator = read_checkpoint(locate(checkpoint), model_class).restore(precision)
    return separator.to(device).eval().requires_grad_(False)
