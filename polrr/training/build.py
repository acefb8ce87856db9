"""Building a run from its config: the model, the loss, the optimizer, the data and the trainer."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import torch
from torch.func import functional_call

from polrr.checkpoints.format import Architecture, Checkpoint
from polrr.checkpoints.origin import Origin, recipe_digest
from polrr.evaluation.metrics import Metric
from polrr.losses.objective import Objective
from polrr.models.separator import Separator
from polrr.models.vgg_weights import load_vgg
from polrr.training.batches import Batches
from polrr.training.config import Config
from polrr.training.data import build_batches, build_validation, with_generated_set
from polrr.training.distributed import World, join_world
from polrr.training.optimization import Optimizer
from polrr.training.run_folder import RunFolder
from polrr.training.trainer import Trainer
from polrr.training.validation import Validation
from polrr.training.weights import freeze, grow
from polrr.utils.building import Spec, import_class, outside_classes
from polrr.utils.errors import require
from polrr.utils.files import output_folder
from polrr.utils.hashing import digest
from polrr.utils.source_code import code_digest, own_files

log = logging.getLogger(__name__)


@dataclass
class RunSetup:
    config: Config
    label: str
    # The file that was chosen in each config group.
    choices: dict[str, str | None]
    # The checkpoint that `resume=` or `init=` names.
    start: Checkpoint | None = None
    # Whether the keys typed beside `resume=` make it another experiment from here on.
    amended: bool = False
    # A resumed run keeps its simulated set, whatever the simulator has become since.
    keeps_set: bool = False


@contextmanager
def open_run(setup: RunSetup, metrics: Mapping[str, Metric]) -> Iterator[Trainer]:
    """A trainer that is ready to `fit`, and that has its folder to itself while this is open.

    Whatever is quick to refuse comes first, and nothing is saved until all is known to work.
    """
    config = setup.config
    with join_world(config.torch_device) as world, ExitStack() as stack:
        architecture, model, objective = _networks(setup, world)
        optimizer = Optimizer(model.network, config.optim, config.optimizer, objective)
        folder = RunFolder(world.on_main(lambda: output_folder(config.output, "train")))
        world.on_main(lambda: folder.claim(stack, resuming=bool(config.resume)))
        if config.note:
            log.info(config.note)
        if not (config.data.root or setup.keeps_set):
            config = with_generated_set(config, world)
        batches = build_batches(config, model, objective.targets, world)
        validation = build_validation(config, metrics, world)

        setup, sources = replace(setup, config=config), _own_sources(config)
        template = _template(setup, architecture, batches, validation, sources)
        parts = model, objective, optimizer, batches, validation
        trainer = Trainer(config.trainer, *parts, folder, template, config.seed)
        if config.schedule:
            optimizer.schedule(config.schedule, trainer.total_steps)
        if config.resume and setup.start and setup.start.training:
            trainer.restore(setup.start.training)
        else:
            _dry_run(model, objective, batches, validation)
        trainer.save_last()
        world.on_main(lambda: folder.record(asdict(config)))
        world.on_main(lambda: folder.keep_code(template.origin.code, sources.values()))
        yield trainer


def _networks(setup: RunSetup, world: World) -> tuple[Architecture, Separator, Objective]:
    """The model is the starting checkpoint's, unless there is none or it is to grow."""
    config, start = setup.config, setup.start
    restored = start if config.resume or not config.grow else None
    spec = restored.architecture.spec if restored else Spec.parse("model", config.model)
    terms = config.terms()
    # A restored model carries the VGG layers that it needs.
    model_needs_vgg = not restored and spec.needs_vgg
    vgg_name = start.architecture.vgg if start else None
    if model_needs_vgg:
        chosen = config.vgg.architecture
        require(vgg_name in (None, chosen), "vgg.architecture", chosen, f"{vgg_name}, as in init=")
        vgg_name = chosen
    vgg = None
    if model_needs_vgg or any(term.spec.needs_vgg for term in terms.values()):
        vgg = world.main_first(lambda: load_vgg(config.vgg.architecture, config.vgg.weights))

    torch.manual_seed(config.seed)
    architecture = Architecture(spec, vgg_name, config.angles, config.supervise_reflection)
    if restored:
        model = replace(restored, architecture=architecture).restore(config.precision)
    else:
        model = architecture.build(vgg, config.precision)
        if start:
            copied = grow(model.network, start.weights)
            log.info(f"Starting with {copied} values from {start.path}.")
    freeze(model.network, config.freeze)
    objective = Objective(terms, vgg, world.device, config.precision)
    return architecture, model.to(world.device), objective


def _own_sources(config: Config) -> dict[str, dict[str, Path]]:
    """For each class outside polrr, the files behind it."""
    used = asdict(config) | {"loss": {k: x.spec.settings() for k, x in config.terms().items()}}
    names = sorted(outside_classes(used))
    return {name: own_files(import_class(name, name, object).__module__) for name in names}


def _template(
    setup: RunSetup,
    architecture: Architecture,
    batches: Batches,
    validation: Validation | None,
    sources: dict[str, dict[str, Path]],
) -> Checkpoint:
    """What every checkpoint of the run has in common."""
    config = setup.config
    root = str(Path(config.data_root).resolve())
    # With the dataset's whole path, so that the run can be resumed from any folder.
    stored = asdict(replace(config, data=replace(config.data, root=config.data.root and root)))
    data = [each.dataset.fingerprint for each in (batches.stored, validation) if each]
    code = {name: code_digest(files.values()) for name, files in sources.items()}
    recipe: str | None = recipe_digest(stored, (data, batches.world.size, code))
    if config.resume and (start := setup.start) and start.training:
        same = not setup.amended and start.training.get("data", data) == data
        same = same and (start.origin.code or code) == code
        recipe = start.origin.recipe if same else digest(start.origin.recipe, start.step, recipe)
    origin = Origin(recipe, config.seed, config.dataset, asdict(config.data_camera), root, code)
    training = {"config": stored, "choices": setup.choices, "data": data}
    return Checkpoint(architecture, {}, setup.label, origin=origin, training=training)


@torch.no_grad()
def _dry_run(
    model: Separator, objective: Objective, batches: Batches, validation: Validation | None
) -> None:
    """Meet a loss that names what is missing, or a size that fails, before there is a run."""
    batch = next(batches.starting_at(0))[0]
    # On copies of the buffers, so that a normalization's statistics stay as they are.
    buffers = {name: each.clone() for name, each in model.named_buffers()}
    estimate = functional_call(model.train(), buffers, batch.frames, {"targets": batch.targets})
    objective(estimate, batch)
    if validation:
        validation.try_out(model)
