"""The work that `benchmark` times. Each function sets up one case and returns what to repeat."""

import itertools
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from polrr.camera import Camera
from polrr.camera.discovery import find_captures
from polrr.checkpoints.format import load
from polrr.data import PolarRR
from polrr.data.augmentation import Augmentation, StoredSamples
from polrr.data.batch import Batch, well_exposed
from polrr.data.cache import CachedDataset
from polrr.evaluation.evaluate import evaluate
from polrr.evaluation.metrics import standard_metrics
from polrr.inference.folder import FolderRun
from polrr.inference.stream import Stream
from polrr.losses.objective import Objective
from polrr.losses.terms import Term, parse_terms
from polrr.models.separator import Separator, channels_last
from polrr.models.unet import conv3x3
from polrr.models.vgg import VGG
from polrr.models.vgg_weights import load_vgg
from polrr.polarization.frames import Frames
from polrr.studies.benchmark.live import live_work
from polrr.studies.benchmark.plain import PlainModel, PlainVGG, plain_loss
from polrr.training.optimization import Optimizer, OptimSettings
from polrr.training.step import ModelWithLoss, training_step
from polrr.utils.building import Spec
from polrr.utils.parallel import threaded_map

Work = Callable[[], object]
MATRIX_WIDTH = 256
# Triples in the folder that `predict` and `eval` go over, so that their threads fill up.
FOLDER_LENGTH = 8


@dataclass
class Case:
    """`variant` is a model's name, or what it is compared with, or one of a task's own."""

    task: str
    variant: str
    height: int
    width: int
    device: str
    precision: str
    # The model's and the loss's settings, and a folder with a dataset of this size.
    model: dict[str, Any]
    loss: dict[str, Any]
    folder: str
    bits: int = 12  # of a live camera

    def work(self) -> tuple[list[Work], int]:
        """The calls to time, and how many items each handles."""
        torch.manual_seed(0)
        if self.task in ("mono", "colour"):
            camera = Camera(bayer="RGGB" if self.task == "colour" else None)
            path = Path(self.folder, f"{self.task}.npy")
            model = load(device=self.device, precision=self.precision)
            return live_work(self.variant, path, self.width, self.bits, camera, model), 1
        items = FOLDER_LENGTH if self.task in ("predict", "eval") else 1
        return [getattr(self, f"_{self.task}")()], items

    def _matrix(self) -> Work:
        # As a wide convolution, so that it goes through the library that the models' products do.
        dtype = torch.bfloat16 if self.variant == "bf16" else torch.float32
        layer = channels_last(conv3x3(MATRIX_WIDTH, MATRIX_WIDTH)).requires_grad_(False)
        layer.to(self.device, dtype)
        x = torch.rand(1, self.height, self.width, MATRIX_WIDTH).permute(0, 3, 1, 2)
        x = x.to(self.device, dtype)
        return lambda: layer(x)

    def _frame(self) -> Work:
        model, planes = self._model().eval().requires_grad_(False), self._planes()
        return lambda: model(planes)

    def _step(self) -> Work:
        vgg, planes = load_vgg("vgg19", "random"), self._planes()
        model, terms = self._model(vgg), parse_terms(self.loss)
        reflection, transmission = (planes[:, :2] / 2).split(1, dim=1)
        if isinstance(model.network, PlainModel):
            return _plain_step(model.network, vgg, terms, (planes, reflection, transmission))
        module = ModelWithLoss(model, Objective(terms, vgg, planes.device, self.precision))
        settings = OptimSettings(1e-4, (0.9, 0.999), 0, None, None, 0, None, 0, None)
        optimizer = Optimizer(model, settings, {"_target_": "torch.optim.AdamW", "fused": True})
        frames = Frames(planes[:, None])
        targets = {"reflection": reflection, "transmission": transmission}
        return lambda: training_step(
            module, optimizer, [Batch(frames, targets, well_exposed(frames), [])], 1
        )

    def _loader(self) -> Work:
        cache = Path(self.folder, "cache") if self.variant == "cache" else None
        dataset = CachedDataset(PolarRR(Path(self.folder), "test", Camera()), cache)
        dataset.fill()
        samples = StoredSamples(dataset, Augmentation(640, 0, False, 0), seed=0)
        positions = itertools.count()
        return lambda: samples.draw(0, [next(positions)])

    def _predict(self) -> Work:
        # How well the layers compress depends on the weights.
        is_shipped = self.variant in ("stokes", "codec")
        model = load(device=self.device, precision=self.precision) if is_shipped else self._model()
        # As a camera saves them, without the tag that would spare them the checks.
        inputs = self._new_folder()
        for file in Path(self.folder, "test", "Mixed").iterdir():
            _encode(inputs / file.name, _decode(file))

        def predict() -> FolderRun:
            folder = FolderRun(Stream(model=model, interval=1), self._new_folder())
            folder.run(find_captures(inputs, Camera()))
            return folder

        if self.variant != "codec":
            return predict
        done, copies = predict(), self._new_folder()
        results = {x: [*map(_decode, done.paths(x.stem).values())] for x in inputs.iterdir()}

        def transcode(file: Path) -> None:
            _decode(file)
            for index, image in enumerate(results[file]):
                _encode(copies / f"{index}{file.name}", image)

        return lambda: list(threaded_map(transcode, results))

    def _new_folder(self) -> Path:
        """No command replaces what it wrote."""
        return Path(tempfile.mkdtemp(dir=self.folder))

    def _eval(self) -> Work:
        model, device = self._model().eval(), torch.device(self.device)
        dataset, metrics = PolarRR(Path(self.folder), "test", Camera()), standard_metrics()
        return lambda: evaluate(model, dataset, "standard", metrics, device, self._new_folder(), {})

    def _model(self, vgg: VGG | None = None) -> Separator:
        spec = Spec.parse("model", self.model)
        if spec.needs_vgg and vgg is None:
            vgg = load_vgg("vgg19", "random")
        network = spec.build(vgg=vgg)
        if self.variant == "plain":
            plain = Separator(PlainModel(network.state_dict()), precision="fp32")
            return plain.to(self.device, memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        return Separator(network, precision=self.precision).to(self.device)

    def _planes(self) -> torch.Tensor:
        return 0.9 * torch.rand(1, 4, self.height, self.width, device=self.device)


def _plain_step(model: PlainModel, vgg: VGG, terms: dict[str, Term], batch: Any) -> Work:
    plain_vgg = PlainVGG(vgg.state_dict()).to(batch[0].device)
    weights = {
        name: {"weight": term.weight, "layers": getattr(term.spec.build(vgg=vgg), "layers", {})}
        for name, term in terms.items()
    }
    adam = torch.optim.Adam([each for each in model.parameters() if each.requires_grad], 1e-4)

    def step() -> None:
        adam.zero_grad()
        plain_loss(model, plain_vgg, batch, weights).backward()
        adam.step()

    return step


def _decode(path: Path) -> Any:
    return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)


def _encode(path: Path, image: Any) -> None:
    cv2.imencode(".png", image)[1].tofile(path)
