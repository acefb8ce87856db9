"""What to do with each pair of shots, given the scenes that the dataset already holds."""

from dataclasses import asdict, dataclass, field, replace

import torch

from polrr.camera import Camera
from polrr.camera.frame import RawFrame
from polrr.camera.pairs import Fault, check_pair
from polrr.camera.reader import Reader
from polrr.data.prepare.migration import ORDER_HASH, order_hash, written
from polrr.data.prepare.record import Record, Scene, content_hash, place_of
from polrr.data.prepare.regions import Region, crop
from polrr.data.prepare.shot_pairs import Pair
from polrr.polarization.frames import Frames
from polrr.utils.errors import UserError
from polrr.utils.files import as_json, file_state
from polrr.utils.hashing import digest
from polrr.utils.memory import fitting_in_memory

UNPAIRED = Fault("unpaired", "it has no partner: a shot was missed")


@dataclass
class Outcome:
    pair: Pair
    fault: Fault | None = None
    # What the record should say of it, and its name there if the dataset already knows it.
    scene: Scene = field(default_factory=Scene)
    known_as: str | None = None
    # M and R, until they are written. None if the files of an earlier run still stand.
    shots: list[Frames] | None = None
    # Whether the fault is one of the very scene that the dataset holds, which then has to go.
    withdraws: bool = False
    read_as: str = ""

    @property
    def distinct_name(self) -> str:
        """For a scene whose own name another one has. It is the same in every run."""
        return f"{self.pair.name}-{(self.scene.mixed or digest(str(self.pair)))[:6]}"


@dataclass
class Judge:
    record: Record
    reader: Reader
    # A name that is absent keeps its earlier region, and None removes that.
    regions: dict[str, Region | None]
    # Likewise, earlier choices stand unless this is empty.
    keep: list[str] | None

    def __post_init__(self) -> None:
        scenes = self.record.scenes
        self.by_content = {scene.mixed: name for name, scene in scenes.items() if scene.mixed}
        self.by_fingerprint = {scene.fingerprint: name for name, scene in scenes.items()}
        self.has_format_1 = any(each.startswith(ORDER_HASH) for each in self.by_content)

    def __call__(self, pair: Pair) -> Outcome:
        if len(pair.captures) == 1:
            return Outcome(pair, UNPAIRED)
        try:
            with fitting_in_memory(str(pair)):
                return self._judge(pair)
        except UserError as error:
            return Outcome(pair, Fault("unreadable", str(error)))
        except OSError as error:
            return Outcome(pair, Fault("unreadable", f"{error.filename}: {error.strerror}."))

    def _judge(self, pair: Pair) -> Outcome:
        parts = [part for capture in pair.captures for part in capture.parts]
        seen = Scene(
            place=place_of(pair.name),
            sources=str(pair),
            fingerprint=digest([(str(f.resolve()), page, file_state(f)) for f, page in parts]),
            camera=as_json(asdict(self.reader.camera)),
        )
        if name := self.by_fingerprint.get(seen.fingerprint):
            earlier = self.record.scenes[name]
            seen.mixed, seen.reflection = earlier.mixed, earlier.reflection
            if unchanged := self._unchanged(pair, seen, name, earlier):
                return unchanged

        frames = self.reader.load(pair.captures)
        seen.mixed, seen.reflection = (content_hash(each.values) for each in frames)
        name = self.by_content.get(seen.mixed)
        earlier = self.record.scenes[name] if name else Scene()
        if not name and self.has_format_1:
            name, earlier = self._of_format_1(pair, seen, frames)
        outcome = name and self._unchanged(pair, seen, name, earlier)
        return outcome or self._checked(pair, seen, name, earlier, frames)

    def _of_format_1(
        self, pair: Pair, seen: Scene, frames: list[RawFrame]
    ) -> tuple[str | None, Scene]:
        """The scene that was written from this M, as it would be recorded now."""
        for region in dict.fromkeys([None, self.regions.get(pair.name)]):
            mixed, reflection = (crop(each, region).samples[0] for each in frames)
            if name := self.by_content.get(order_hash(mixed)):
                old = self.record.scenes[name]
                scene = replace(seen, split=old.split, files=old.files, overruled=old.overruled)
                scene.region = region and list(region)
                if order_hash(reflection) != old.reflection:
                    scene.reflection = None
                # Under the defaults, other values mean that its settings were not given again.
                if self.reader.camera != Camera() and self.record.stands(old):
                    is_same = torch.allclose(mixed, written(self.record, old, 0), atol=1e-3)
                    scene.camera = scene.camera if is_same else None
                return name, scene
        # It may be a namesake's shot that was cropped, and so must not go to another split.
        old = self.record.scenes.get(pair.name, Scene())
        return None, Scene(old.split if (old.mixed or "").startswith(ORDER_HASH) else "")

    def _region(self, pair: Pair, name: str | None, earlier: Scene) -> Region | None:
        for key in (name, pair.name):
            if key is not None and key in self.regions:
                return self.regions[key]
        return Region(*earlier.region) if earlier.region else None

    def _unchanged(self, pair: Pair, seen: Scene, name: str, earlier: Scene) -> Outcome | None:
        region = self._region(pair, name, earlier)
        is_same = replace(seen, region=region and list(region)).version == earlier.version
        if (
            not is_same
            or not self.record.stands(earlier)
            or (earlier.overruled and self.keep == [])
        ):
            return None
        place = seen.place or earlier.place
        moved = replace(earlier, place=place, sources=seen.sources, fingerprint=seen.fingerprint)
        return Outcome(pair, scene=moved, known_as=name)

    def _checked(
        self, pair: Pair, seen: Scene, name: str | None, earlier: Scene, frames: list[RawFrame]
    ) -> Outcome:
        frames = self.reader.finish(pair.captures, frames)
        region = self._region(pair, name, earlier)
        mixed, reflection = (crop(frame, region) for frame in frames)
        fault = check_pair(mixed.samples[0], reflection.samples[0]).fault
        outcome = Outcome(pair, fault, seen, name, read_as=frames[0].read_as)
        same_shots = seen.reflection == earlier.reflection
        was_kept = earlier.overruled and same_shots and self.keep != []
        # Until it is kept, a pair has no name in the dataset but the one that the report gave it.
        names = {name, pair.name, outcome.distinct_name}
        if fault and not was_kept and names.isdisjoint(self.keep or ()):
            withdraws = bool(name and same_shots and (earlier.overruled or not earlier.files))
            return replace(outcome, withdraws=withdraws)
        scene = replace(seen, split=earlier.split, place=seen.place or earlier.place)
        scene.region, scene.overruled = region and list(region), fault and list(fault)
        return replace(outcome, fault=None, scene=scene, shots=[mixed, reflection])
