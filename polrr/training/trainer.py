"""The training loop."""

import copy
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from polrr.checkpoints.format import Checkpoint, all_finite, read_checkpoint
from polrr.data.batch import Batch
from polrr.evaluation.scoring import Scores
from polrr.losses.objective import Objective
from polrr.models.separator import Separator
from polrr.training.batches import Batches
from polrr.training.logger import TrainingLogger
from polrr.training.optimization import Optimizer
from polrr.training.run_folder import RunFolder
from polrr.training.step import ModelWithLoss, training_step
from polrr.training.validation import Validation, training_panel
from polrr.training.weights import WeightAverage
from polrr.utils.errors import UserError, require
from polrr.utils.hashing import derive_seed


@dataclass
class TrainerSettings:
    epochs: int | None
    max_steps: int | None
    max_minutes: float | None
    pause_at: int | None
    accumulate: int
    log_every: int
    validate_every: int
    save_every: int

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            require(value is None or value > 0, f"trainer.{name}", value, "more than 0")
        has_end = bool(self.epochs or self.max_steps or self.max_minutes)
        require(has_end, "trainer.max_steps", None, "one of epochs, max_steps and max_minutes")

    def total_steps(self, steps_per_epoch: float | None) -> int | None:
        """None for a run that ends by the clock."""
        if self.max_minutes or self.max_steps:
            return None if self.max_minutes else self.max_steps
        if steps_per_epoch is None or self.epochs is None:
            raise UserError("Simulation on the fly has no epochs. Set trainer.max_steps.")
        return math.ceil(self.epochs * steps_per_epoch)


@dataclass
class Progress:
    step: int = 0
    seconds: float = 0.0  # in training steps, without validation and saving
    best: Scores | None = None
    # The validation set and metrics that `best` was measured with.
    validation_id: str | None = None
    # T's squared error at each validation, for a schedule that follows it.
    errors: list[float] = field(default_factory=list)


@dataclass
class Trainer:
    settings: TrainerSettings
    model: Separator
    objective: Objective
    optimizer: Optimizer
    batches: Batches
    validation: Validation | None
    folder: RunFolder
    # Each save fills this with the weights and the state.
    template: Checkpoint
    seed: int
    progress: Progress = field(default_factory=Progress)

    def __post_init__(self) -> None:
        self.world = self.batches.world
        self.total_steps = self.settings.total_steps(self.batches.steps_per_epoch)
        decay = self.optimizer.settings.average
        self.average = WeightAverage(self.model, decay) if decay else None

    def fit(self, validate_first: bool = False) -> signal.Signals | None:
        """Train to the end, or to `pause_at`, or until a signal comes, which is returned."""
        settings, progress, world = self.settings, self.progress, self.world
        module: nn.Module = ModelWithLoss(self.model, self.objective, world.size > 1).train()
        module = DistributedDataParallel(module) if world.size > 1 else module
        terms = list(self.objective.terms)
        logger = TrainingLogger(self.folder.path, terms, world, progress.step, self.total_steps)
        logger.hyperparameters((self.template.training or {})["config"], self.validation)
        stream = self.batches.starting_at(progress.step)
        stopped_by = 0.0
        with closing(logger), closing(stream), _deferred_signals() as signals:
            self._rescore_best()
            if validate_first and self.validation and not progress.best:
                self._validate(logger, None)
            stopping = self.share_done() >= 1
            while not stopping:
                started = time.perf_counter()
                batches = next(stream)
                figures = self._step(module, batches)
                names = [name for each in batches for name in each.names]
                logger.record(progress.step, figures, names, started)
                elapsed = time.perf_counter() - started
                elapsed, stopped_by = world.largest(elapsed, max(signals, default=0))
                progress.seconds += elapsed

                finished = self.share_done() >= 1
                stopping = finished or bool(stopped_by) or progress.step == settings.pause_at
                validating = finished or progress.step % settings.validate_every == 0
                saving = stopping or validating or progress.step % settings.save_every == 0
                if saving or progress.step % settings.log_every == 0:
                    logger.flush(self.optimizer.rate)
                if validating:
                    self._validate(logger, batches[0])
                if saving:
                    self.save_last()
        return signal.Signals(int(stopped_by)) if stopped_by else None

    def share_done(self) -> float:
        if self.total_steps:
            return self.progress.step / self.total_steps
        return self.progress.seconds / (60 * (self.settings.max_minutes or 0))

    @property
    def result(self) -> Separator:
        """The model that is validated and saved: the average, if one is kept."""
        return self.average.current() if self.average else self.model

    def _step(self, module: nn.Module, batches: list[Batch]) -> torch.Tensor:
        step = self.progress.step
        # For a user's model that draws random numbers, such as one with dropout.
        torch.manual_seed(derive_seed(self.seed, "step", step, self.world.rank))
        epoch = step / (self.batches.steps_per_epoch or math.inf)
        factor = self.optimizer.rate_factor(step, epoch, self.share_done())
        self.objective.advance(self.share_done())
        figures = training_step(module, self.optimizer, batches, factor)
        self.progress.step += 1
        if self.average:
            self.average.update(self.progress.step)
        return figures

    def _validate(self, logger: TrainingLogger, latest: Batch | None) -> None:
        """Keep the model as `best.pt` if its T is the best so far, or if nothing can judge it."""
        progress = self.progress
        if self.validation:
            scores, panels = self.validation(self.result)
            logger.validation(progress.step, scores, self.validation.metrics)
            logger.pictures(progress.step, panels)
            progress.errors.append(10 ** (-(scores["transmission"] or {})["psnr"] / 10))
            self.optimizer.validated(progress.errors[-1])
            if progress.best and not self.validation.is_better(scores, progress.best):
                return
            progress.best = scores
        elif latest:
            logger.pictures(progress.step, training_panel(self.result, latest))
        self.world.on_main(lambda: self.folder.save(self._checkpoint(None), self.folder.best))

    def _rescore_best(self) -> None:
        """A score on another validation set says nothing, so `best.pt` is scored on this one."""
        validation_id = self.validation.id if self.validation else None
        if validation_id == self.progress.validation_id:
            return
        self.progress.best, self.progress.validation_id = None, validation_id
        if self.validation and self.folder.best.exists():
            best = copy.deepcopy(self.model)
            stored = read_checkpoint(self.folder.best, type(best.network))
            best.network.load_state_dict(stored.weights)
            self.progress.best, _ = self.validation(best)

    def save_last(self) -> None:
        terms = self.objective.trained_terms()
        state = {
            **(self.template.training or {}),
            "optimizer": self.optimizer.state_dict(),
            "progress": asdict(self.progress),
            "finished": self.share_done() >= 1,
            "loss_weights": {name: term.state_dict() for name, term in terms.items()},
            "unaveraged": self.model.network.state_dict() if self.average else None,
        }
        self.world.on_main(lambda: self.folder.save(self._checkpoint(state), self.folder.last))

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from `last.pt`, whose weights the model was built with."""
        known = asdict(self.progress)
        self.progress = Progress(**{key: x for key, x in state["progress"].items() if key in known})
        if state["unaveraged"]:
            self.model.network.load_state_dict(state["unaveraged"])
        terms, stored = self.objective.trained_terms(), state["loss_weights"]
        expected = f"the run's own terms with trained weights, {list(stored)}"
        require(list(terms) == list(stored), "loss", list(terms), expected)
        for name, term in terms.items():
            term.load_state_dict(stored[name])
        self.optimizer.load_state_dict(state["optimizer"], self.progress.step, self.progress.errors)

    def _checkpoint(self, training: dict[str, Any] | None) -> Checkpoint:
        weights = self.result.network.state_dict()
        if not all_finite(weights):
            raise UserError(
                f"The model is no longer finite at step {self.progress.step}, so it was not saved."
                " Resume from the last checkpoint with a lower optim.lr."
            )
        return replace(self.template, weights=weights, step=self.progress.step, training=training)


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collect the signals that stop a run, so that the loop can finish its step and save."""
    # submitit announces a time limit with SIGUSR2, which Windows lacks.
    kinds = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGUSR2")]
    received: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    previous = {
        kind: signal.signal(kind, lambda number, _: received.append(number))
        for kind in kinds
        if on_main_thread
    }
    try:
        yield received
    finally:
        for kind, handler in previous.items():
            signal.signal(kind, handler)
