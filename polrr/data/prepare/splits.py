"""Which split each new scene goes to. Scenes that are already in a dataset never move."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from polrr.data.prepare.record import Scene
from polrr.data.triples import SPLITS
from polrr.utils.errors import require
from polrr.utils.hashing import derive_rng

log = logging.getLogger(__name__)


@dataclass
class Splits:
    """The shares of the scenes that go to `val` and `test`. The rest go to `train`."""

    val: float
    test: float
    seed: int

    def __post_init__(self) -> None:
        fits = min(self.val, self.test) >= 0 and self.val + self.test <= 1
        require(fits, "val", f"{self.val} and test={self.test}", "shares that sum to 1 or less")
        require(self.seed >= 0, "seed", self.seed, "0 or more")

    @property
    def wanted(self) -> list[str]:
        shares = {"train": 1 - (self.val + self.test), "val": self.val, "test": self.test}
        return [split for split in SPLITS if shares[split] > 0]

    def place(self, current: dict[str, Scene], earlier: dict[str, Scene]) -> None:
        """Give a split to each of the `current` scenes that has none."""
        scenes = earlier | current
        new: dict[str, list[Scene]] = {}
        for group in _linked_groups(scenes):
            members = [scenes[name] for name in group]
            key = members[0].place or group[0]
            splits = Counter(scene.split for scene in members if scene.split)
            if not splits:
                new.setdefault(key, []).extend(members)
                continue
            if len(splits) > 1 and not current.keys().isdisjoint(group):
                log.warning(
                    f"{key} has scenes in {' and '.join(splits)}, since no scene ever changes its"
                    " split. To keep it in one, prepare into a new output=."
                )
            for scene in members:
                scene.split = scene.split or splits.most_common(1)[0][0]
        occupied = {scene.split for scene in scenes.values() if scene.files and scene.split}
        for key, split in self.assign(list(new), occupied).items():
            for scene in new[key]:
                scene.split = split

    def assign(self, groups: list[str], occupied: set[str]) -> dict[str, str]:
        """A split for each new group, drawn from its name. A split left empty then takes one."""
        draws = {group: derive_rng(self.seed, f"split {group}").random() for group in groups}
        chosen = {group: self._at(draws[group]) for group in sorted(groups, key=draws.__getitem__)}
        for split in self.wanted:
            sizes = Counter([*chosen.values(), *occupied])
            spare = [group for group in chosen if sizes[chosen[group]] > 1]
            # With too few groups for every split, training comes first.
            spare = spare or (list(chosen) if split == "train" else [])
            if spare and not sizes[split]:
                chosen[max(spare, key=lambda group: sizes[chosen[group]])] = split
        return chosen

    def _at(self, draw: float) -> str:
        return "val" if draw < self.val else "test" if draw < self.val + self.test else "train"


def _linked_groups(scenes: dict[str, Scene]) -> Iterator[list[str]]:
    """Scenes that share a place or an R shot would leak into each other across splits."""
    links = {
        name: [link for link in (("place", x.place), ("shot", x.reflection)) if link[1]]
        for name, x in scenes.items()
    }
    sharing = defaultdict(set)
    for name, own in links.items():
        for link in own:
            sharing[link].add(name)
    visited: set[str] = set()
    for name in scenes:
        group = [] if name in visited else [name]
        visited.add(name)
        for member in group:
            others = {other for link in links[member] for other in sharing.pop(link, ())}
            group += sorted(others - visited)
            visited |= others
        if group:
            yield group
