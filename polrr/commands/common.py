"""Settings and steps that several commands share."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from polrr.camera import Camera
from polrr.camera.capture import Capture
from polrr.camera.discovery import describe_unused, scan
from polrr.checkpoints.format import locate, read_checkpoint
from polrr.checkpoints.origin import Origin
from polrr.commands.config_files import read_yaml
from polrr.evaluation.metrics import Metric, build_metrics
from polrr.models.separator import Separator
from polrr.utils.building import Spec
from polrr.utils.errors import UserError
from polrr.utils.hardware import ComputeConfig, describe_device
from polrr.utils.hashing import digest

log = logging.getLogger(__name__)


@dataclass
class DataRoot:
    root: str | None

    def path(self, default: str | None = None) -> Path:
        if root := self.root or default:
            return Path(root)
        raise UserError(
            "data.root= is required: a folder with test/Mixed and test/Reflection. `simulate`"
            " writes one."
        )


class LoadedMethod(NamedTuple):
    model: Separator
    label: str
    source: str
    origin: Origin
    step: int = 0


@dataclass
class MethodConfig(ComputeConfig):
    """A trained model or a method that needs no training. By default, the shipped weights."""

    checkpoint: str | None
    model_class: str | None
    method: dict[str, Any]

    def load_method(self) -> LoadedMethod:
        if self.method and self.checkpoint:
            raise UserError("checkpoint= and method= each choose the method. Give only one.")
        precision = "fp32" if self.method else self.precision
        log.info(f"Running on {describe_device(self.torch_device, precision)}.")
        if self.method:
            settings = dict(self.method)
            label = settings.pop("label", None)
            spec = Spec.parse("method", settings)
            model = Separator(spec.build(), precision=precision).to(self.torch_device).eval()
            arguments = ", ".join(
                f"{key}={value}" for key, value in spec.settings().items() if key != "_target_"
            )
            source = f"{spec.name}({arguments})"
            return LoadedMethod(model, label or spec.name, source, Origin(digest(spec.settings())))
        checkpoint = read_checkpoint(locate(self.checkpoint), self.model_class)
        model = checkpoint.restore(precision).to(self.torch_device).eval()
        if self.checkpoint is None:
            origin = replace(checkpoint.origin, data_root=None)
            return LoadedMethod(model, checkpoint.label, "the weights shipped with polrr", origin)
        return LoadedMethod(
            model, checkpoint.label, str(checkpoint.path), checkpoint.origin, checkpoint.step
        )


def metric_table(names: list[str], **offered: Any) -> dict[str, Metric]:
    """Each name is a file in `metric/`. Reports and tables rank by PSNR, so it is always there."""
    sources = HydraConfig.get().runtime.config_sources
    folders = [Path(each.path, "metric") for each in sources if each.schema in ("yaml", "file")]
    files = {file.stem: file for folder in reversed(folders) for file in folder.glob("*.yaml")}
    if unknown := [name for name in names if name not in files]:
        raise UserError(
            f"There is no metric {unknown[0]}. Choose from {', '.join(sorted(files))}, or give"
            f" --config-dir with a folder that holds metric/{unknown[0]}.yaml."
        )
    settings: Any = {x: OmegaConf.to_object(read_yaml(files[x])[0]) for x in [*names, "psnr"]}
    return build_metrics(settings, **offered)


def input_captures(path: str, camera: Camera, output: str | None) -> list[Capture]:
    """Results of earlier commands are not inputs."""
    captures, unused = scan(Path(path), camera, skip=Path(output or "runs"))
    skipped = describe_unused(unused)
    if not captures:
        empty = f"{path} holds no PNG, TIFF, BMP, PGM, NPY, raw or video captures. Check input=."
        raise UserError("\n".join([empty, *skipped]))
    for line in skipped:
        log.info(line)
    return captures


def fail_on(failures: list[UserError], total: int) -> None:
    if total == 1 and failures:
        raise failures[0]
    if failures:
        listed = "".join(f"\n  {failure}" for failure in failures)
        raise UserError(f"{len(failures)} of {total} captures failed:{listed}")
