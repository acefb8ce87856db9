"""Simulated datasets on disk, as ordinary triples."""

import logging
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

from tqdm import tqdm

import polrr
from polrr.camera import Camera
from polrr.data.triples import SPLITS, write_triple
from polrr.simulation.sensor import FORMS
from polrr.simulation.settings import SimulationSettings
from polrr.simulation.simulator import simulate
from polrr.simulation.sources import SceneSource
from polrr.utils.errors import UserError, require
from polrr.utils.files import locked, read_json, write_json
from polrr.utils.hashing import derive_seed, digest
from polrr.utils.parallel import threaded_map, threads_per_operation
from polrr.utils.source_code import code_digest

log = logging.getLogger(__name__)

RECORD = "simulation.json"
LARGEST_SIDE = 2048
# The files of the package that decide what a set holds.
SIMULATOR = ("simulation/*.py", "polarization/*.py", "utils/hashing.py")


@dataclass
class SetSettings:
    """The number of triples in each split, and the size of their angle planes."""

    train: int
    val: int
    test: int
    height: int
    width: int
    seed: int
    form: str

    def __post_init__(self) -> None:
        require(self.form in FORMS, "form", self.form, " or ".join(FORMS))
        for name in (*SPLITS, "seed"):
            require(getattr(self, name) >= 0, name, getattr(self, name), "0 or more")
        for name in ("height", "width"):
            side = getattr(self, name)
            require(8 <= side <= LARGEST_SIDE, name, side, f"8 to {LARGEST_SIDE}")


def write_set(
    root: Path, settings: SetSettings, simulation: SimulationSettings, camera: Camera
) -> None:
    """Write the set, finish an interrupted one, or leave a complete one as it is."""
    source = SceneSource(simulation.scenes, camera)
    record = _record(settings, simulation)
    root.mkdir(parents=True, exist_ok=True)
    _require_empty_or_same(root, digest(record))
    with locked(root):
        _require_empty_or_same(root, digest(record))
        write_json(root / RECORD, {"digest": digest(record), **record})
        last = "" if FORMS[settings.form][1] else "_135"
        missing = [
            (split, index)
            for split in SPLITS
            for index in range(getattr(settings, split))
            # A triple's transmission is the last of its files to be written.
            if not (root / split / "Transmission" / f"{_name(index)}{last}.png").exists()
        ]
        if missing:
            log.info(f"Simulating {len(missing)} triples in {root}.")

        def write(place: tuple[str, int]) -> None:
            split, index = place
            *scene_seeds, seed = (derive_seed(settings.seed, split, index, n) for n in range(3))
            size = settings.height, settings.width
            scenes = source.bank(scene_seeds, max(size), threads=0)
            optics = simulation.glass, simulation.sensor, settings.form
            view = simulate(scenes, [seed], size, *optics)
            write_triple(root / split, _name(index), view.shoot_mixture(), view.shoot_reflection())

        written = threaded_map(write, missing)
        with threads_per_operation():
            for _ in tqdm(written, "Simulating", len(missing), disable=None if missing else True):
                pass


def folder_for(root: Path, settings: SetSettings, simulation: SimulationSettings) -> Path:
    """`root` or, if that holds another set, which runs may still refer to, a folder beside it."""
    wanted = digest(_record(settings, simulation))
    if (root / RECORD).exists() and read_json(root / RECORD).get("digest") != wanted:
        return root.with_name(f"{root.name}-{wanted[:8]}")
    return root


def _record(settings: SetSettings, simulation: SimulationSettings) -> dict[str, object]:
    return {"set": asdict(settings), "simulation": asdict(simulation), "code": simulator_digest()}


@cache
def simulator_digest() -> str:
    package = Path(polrr.__file__).parent
    return code_digest(file for pattern in SIMULATOR for file in package.glob(pattern))


def _name(index: int) -> str:
    # The letter keeps a set of one or two from resembling the files of an angle stack.
    return f"s{index + 1:05}"


def _require_empty_or_same(root: Path, wanted: str) -> None:
    if (root / RECORD).exists():
        if read_json(root / RECORD).get("digest") != wanted:
            raise UserError(
                f"{root} holds a set simulated with other settings or another polrr. Delete it,"
                " or choose another folder."
            )
    elif any(not entry.name.startswith(".") for entry in root.iterdir()):
        raise UserError(f"{root} is not empty, and simulate did not write it. Choose a new folder.")
