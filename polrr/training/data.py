"""The data of a run: examples on disk, simulation on the fly, or both."""

import logging
import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from polrr.camera.reader import Announcer
from polrr.data.augmentation import StoredSamples
from polrr.data.cache import CachedDataset
from polrr.data.example import open_dataset
from polrr.evaluation.metrics import Metric
from polrr.models.separator import Separator
from polrr.simulation.sets import folder_for, write_set
from polrr.simulation.sources import SceneSource
from polrr.training.batches import Batches, SimulatedSamples
from polrr.training.config import Config
from polrr.training.distributed import World
from polrr.training.validation import Validation
from polrr.utils.hashing import derive_seed

log = logging.getLogger(__name__)

# On a CPU the model needs every core, and a crop from the cache costs next to nothing.
WORKERS_BESIDE_A_GPU = 4


def with_generated_set(config: Config, world: World) -> Config:
    """Write the set that `data.generated` describes. The config returned names its folder."""
    # Scenes without glass can score up to 100 dB, and would decide which checkpoint is best.
    glass = replace(config.simulation.glass, absent=0.0)
    # And M - R is not T where M saturates.
    sensor = replace(config.simulation.sensor, clipped=0.0)
    glazed = replace(config.simulation, glass=glass, sensor=sensor)
    root = world.on_main(lambda: folder_for(Path(config.data_root), config.data.generated, glazed))
    world.on_main(lambda: write_set(root, config.data.generated, glazed, config.camera))
    return replace(config, data=replace(config.data, generated_root=str(root)))


def build_batches(config: Config, model: Separator, targets: set[str], world: World) -> Batches:
    data = config.data
    share = data.simulated_share if data.root or data.generated.train else 1
    stored = simulated = None
    if share < 1:
        form = model.all_colours, model.sensor_resolution
        dataset = _open_split(config, "train", world, targets)
        stored = StoredSamples(dataset, config.augment, config.seed, *form, wanted=targets)
    if share > 0:
        log.info(f"Drawing {data.scene_bank} scenes to simulate from.")
        seeds = [derive_seed(config.seed, "bank", index) for index in range(data.scene_bank)]
        source = SceneSource(config.simulation.scenes, config.camera)
        scenes = source.bank(seeds, min(data.view_sides)).to(world.device)
        views = data.view_sides, data.view_forms, data.half_size_steps
        simulated = SimulatedSamples(scenes, config.simulation, *views, config.seed, targets)

    workers = data.workers
    if workers is None:
        workers = 0 if world.device.type == "cpu" else WORKERS_BESIDE_A_GPU
    accumulate = config.trainer.accumulate
    return Batches(stored, simulated, share, data.batch_size, accumulate, workers, world)


def build_validation(
    config: Config, metrics: Mapping[str, Metric], world: World
) -> Validation | None:
    if dataset := _open_split(config, "val", world):
        return Validation(dataset, metrics, world)
    log.warning(f"{config.data_root} has no val/, so best.pt will be the latest model.")
    return None


def _open_split(
    config: Config, split: str, world: World, targets: Collection[str] = ()
) -> CachedDataset:
    """Only the validation set may be empty."""
    root, camera, data = Path(config.data_root), config.data_camera, config.data
    source = open_dataset(config.dataset, root, split, camera, split == "val", targets)
    cache = Path(data.cache_dir) if data.cache_dir else None
    dataset = CachedDataset(source, cache, (config.dataset, camera))
    if len(dataset):
        log.info(f"{root / split} holds {len(dataset)} examples.")
        announce = Announcer()
        for index in {reading: index for index, reading in enumerate(dataset.readings)}.values():
            example = dataset[index]
            announce(root / split / example.name, example.description)
        world.on_main(lambda: dataset.fill(1e9 * (data.cache_gb or math.inf)))
    return dataset
