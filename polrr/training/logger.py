"""What a run tells its user: the progress bar, TensorBoard, and steps that went non-finite."""

import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.tensorboard import SummaryWriter, summary
from tqdm import tqdm

from polrr.evaluation.metrics import Metric
from polrr.evaluation.pictures import Picture
from polrr.evaluation.scoring import Scores
from polrr.models.separation import LAYERS
from polrr.training.distributed import World
from polrr.training.validation import Validation
from polrr.utils.errors import UserError
from polrr.utils.files import errors_naming

log = logging.getLogger(__name__)

# This many non-finite steps in a row end a run.
PERSISTENT_FAILURES = 10


class TrainingLogger:
    """Keeps each step's figures on the device, and reads them only in `flush`."""

    def __init__(
        self, folder: Path, terms: list[str], world: World, step: int, total: int | None
    ) -> None:
        self.tags = [*(f"loss/{name}" for name in terms), "train/gradient_norm"]
        self.folder, self.world, self.total = folder, world, total
        # The purge drops the events of a killed run that lie past its checkpoint.
        self.writer = SummaryWriter(str(folder), purge_step=step + 1) if world.is_main else None
        self.bar = tqdm(
            None, "Training", total, initial=step, disable=None if world.is_main else True
        )
        self.pending: list[tuple[int, Tensor, list[str], float]] = []
        self.failing: list[list[str]] = []

    def hyperparameters(self, config: dict[str, Any], validation: Validation | None) -> None:
        """For TensorBoard's table of runs, beside their latest scores."""
        scores = [f"val/transmission_{name}" for name in validation.metrics] if validation else []
        # `add_hparams` would put these in a run of their own, without the scores.
        for each in summary.hparams(_flat(config), dict.fromkeys([*scores, "loss/total"])):
            if self.writer and self.writer.file_writer:
                self.writer.file_writer.add_summary(each)

    def record(self, step: int, figures: Tensor, samples: list[str], started: float) -> None:
        self.pending.append((step, figures, samples, started))
        self.bar.update()

    def flush(self, rate: float) -> None:
        """Log the mean of the steps since the last flush. Every rank must call this."""
        if not self.pending:
            return
        steps, figures, samples, starts = zip(*self.pending, strict=True)
        self.pending = []
        ranks = self.world.gather((torch.stack(figures).cpu(), samples))
        values = torch.stack([rank_figures for rank_figures, _ in ranks]).mean(0)
        finite = values.isfinite().all(1)
        for index, step in enumerate(steps):
            names = [name for _, rank_samples in ranks for name in rank_samples[index]]
            self._watch(step, bool(finite[index]), names)
        if finite.any():
            means = values[finite].mean(0).tolist()
            scalars = dict(zip(self.tags, means, strict=True))
            scalars |= {"loss/total": sum(means[:-1]), "train/lr": rate}
            count = self.world.size * sum(map(len, samples))
            scalars["train/samples_per_second"] = count / (time.perf_counter() - starts[0])
            self._write(steps[-1], scalars)
            self.bar.set_postfix(loss=f"{scalars['loss/total']:.4g}", refresh=False)
            if self.bar.disable:  # The output goes to a file, as under Slurm.
                losses = ", ".join(f"{tag[5:]} {scalars[tag]:.4g}" for tag in self.tags[:-1])
                of = f" of {self.total}" if self.total else ""
                total = scalars["loss/total"]
                log.info(f"Step {steps[-1]}{of}: loss {total:.4g} ({losses}), lr {rate:.3g}.")

    def _watch(self, step: int, finite: bool, samples: list[str]) -> None:
        if finite:
            self.failing = []
            return
        log.warning(f"Step {step}: non-finite loss or gradient, dropped ({', '.join(samples)}).")
        self.failing.append(samples)
        if len(self.failing) >= PERSISTENT_FAILURES:
            names = dict.fromkeys(name for step_samples in self.failing for name in step_samples)
            raise UserError(
                f"The loss or its gradient was not finite for {len(self.failing)} steps in a row,"
                f" up to step {step}, on: {', '.join(names)}. The last checkpoint is sound. Check"
                " those samples and the losses, or lower optim.lr."
            )

    def validation(self, step: int, scores: Scores, metrics: Mapping[str, Metric]) -> None:
        name, first = next(iter(metrics.items()))
        layers = {layer: values for layer in LAYERS if (values := scores[layer])}
        shown = (f"{layer} {first.show(values[name])}" for layer, values in layers.items())
        scalars = {
            f"val/{layer}_{metric}": value
            for layer, values in layers.items()
            for metric, value in values.items()
        }
        self._write(step, scalars)
        log.info(f"Step {step}: validation {', '.join(shown)}.")

    def pictures(self, step: int, panels: dict[str, Picture]) -> None:
        tagged = {f"input, T, true T, R, true R, error/{name}": x for name, x in panels.items()}
        self._write(step, tagged, SummaryWriter.add_image)

    def _write(
        self, step: int, values: dict[str, Any], add: Callable[..., None] = SummaryWriter.add_scalar
    ) -> None:
        if self.writer:
            with errors_naming(self.folder):
                for tag, value in values.items():
                    add(self.writer, tag, value, step)
                self.writer.flush()

    def close(self) -> None:
        self.bar.close()
        if self.writer:
            with errors_naming(self.folder):
                self.writer.close()


def _flat(config: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted key. TensorBoard takes only numbers and text."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict):
            flat |= _flat(value, f"{prefix}{key}.")
        else:
            is_number = isinstance(value, int | float)
            flat[prefix + key] = value if is_number else ascii(value).strip("'")
    return flat
