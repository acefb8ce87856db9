"""The data of a run: triples on disk, simulation on the fly, or both."""

import logging
from dataclasses import replace
from pathlib import Path

from polrr.camera import Camera
from polrr.commands.train_config import Config
from polrr.data.augmentation import Samples
from polrr.data.cache import TripleStore
from polrr.data.triples import find_scenes
from polrr.seeding import derive_seed
from polrr.simulation.sets import write_set
from polrr.simulation.sources import SceneSource
from polrr.training.batches import Batches, SimulatedSamples
from polrr.training.team import Team

log = logging.getLogger(__name__)

# On a CPU the model needs every core, and a crop from the cache costs next to nothing.
WORKERS_BESIDE_A_GPU = 4


def build_data(config: Config, team: Team) -> tuple[Batches, TripleStore | None]:
    """The training batches, and the validation set if there is one."""
    data = config.data
    root, camera, share = Path(data.root or ""), config.camera, data.simulated_share
    if not data.root:
        root, camera = Path(data.generated_root or ""), Camera()
        # Scenes without glass can score up to 100 dB, and would decide which checkpoint is best.
        glazed = replace(config.simulation, glass=replace(config.simulation.glass, absent=0.0))
        team.on_leader(lambda: write_set(root, data.generated, glazed, config.camera))
        share = share if data.generated.train else 1

    stored = simulated = validation = None
    if share < 1:
        stored = Samples(_open(config, root, "train", camera, team), config.augment, config.seed)
    if (root / "val").is_dir():
        validation = _open(config, root, "val", camera, team)
    else:
        log.warning(f"{root} has no val/, so best.pt will be the latest model, not the best.")
    if share > 0:
        log.info(f"Drawing {data.scene_bank} scenes to simulate from.")
        seeds = [derive_seed(config.seed, "bank", index) for index in range(data.scene_bank)]
        source = SceneSource(config.simulation.scenes, config.camera)
        scenes = source.bank(seeds, min(data.view_sides)).to(team.device)
        simulated = SimulatedSamples(scenes, config.simulation, data.view_sides, config.seed)

    workers = data.workers
    if workers is None:
        workers = 0 if team.device.type == "cpu" else WORKERS_BESIDE_A_GPU
    accumulate = config.trainer.accumulate
    return Batches(stored, simulated, share, data.batch_size, accumulate, workers, team), validation


def _open(config: Config, root: Path, split: str, camera: Camera, team: Team) -> TripleStore:
    scenes = find_scenes(root, split, camera)
    log.info(f"Read {root / split} as {len(scenes)} triples of {scenes[0].read(camera)[1]}.")
    cache = Path(config.data.cache_dir) if config.data.cache_dir else None
    store = TripleStore(scenes, camera, cache)
    team.on_leader(store.fill)
    return store
