"""The composition of a procedural scene: which surface covers each pixel."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray


@dataclass
class Surface:
    """Where a surface lies, in units of the scene's side, and what kind it is."""

    x: float
    y: float
    radius: float
    kind: str  # "flat", "round", "pipe", "rough", "sky", "backdrop" or "screen"
    # The direction along which a highlight runs, in radians. None leaves it to chance.
    axis: float | None = None


class SceneLayout:
    """Skies, buildings, walls, plants and objects, painted back to front into a label map."""

    def __init__(self, size: int, rng: np.random.Generator) -> None:
        self.size = size
        self.rng = rng
        self.labels = np.zeros((size, size), np.int32)
        self.surfaces = [Surface(0.5, 0.5, 0.7, "flat")]
        settings = (self._landscape, self._street, self._room, self._still_life, self._chart)
        settings[rng.choice(len(settings), p=(0.26, 0.18, 0.22, 0.3, 0.04))]()

    def _landscape(self) -> None:
        rng = self.rng
        self.surfaces[0].kind = "sky"
        horizon = rng.uniform(0, 1) ** 0.7
        for level in np.sort(np.append(rng.uniform(horizon, 1, rng.integers(3)), horizon)):
            xs = np.linspace(0, 1, 48)
            ridge = level + np.cumsum(rng.normal(0, rng.uniform(0, 0.012), 48))
            outline = np.vstack([np.stack([xs, ridge], axis=1), [[1, 1], [0, 1]]])
            self._paint([outline], Surface(0.5, level, 0.5, str(rng.choice(["rough", "flat"]))))
        for _ in range(rng.integers(0, 16) * rng.integers(2)):
            self._tree(rng.uniform(0, 1), horizon + 0.05, np.exp(rng.uniform(-3, -0.3)))
        self._scatter(int(np.exp(rng.uniform(0, 4.6))), 0.01, 0.14, top=horizon)

    def _street(self) -> None:
        rng = self.rng
        self.surfaces[0].kind = "sky"
        for _ in range(rng.integers(1, 5)):
            self._building(rng.uniform(0, 1), rng.uniform(0.4, 0.9), rng.uniform(0.25, 0.7))
        self._scatter(rng.integers(0, 30), 0.02, 0.3, top=rng.uniform(0.3, 0.9))

    def _room(self) -> None:
        rng = self.rng
        self._scatter(rng.integers(2, 6), 0.3, 0.9, shapes=(0.7, 0, 0, 0.1, 0.2))
        self._scatter(int(np.exp(rng.uniform(1, 5))), 0.015, 0.3)
        if rng.random() < 0.25:
            self._box(rng.uniform(0.1, 0.9), rng.uniform(0.1, 0.9), rng.uniform(0.04, 0.2))
            self.surfaces[-1].kind = "screen"

    def _chart(self) -> None:
        self._building(0.5, 0.5, 0.7)
        self._scatter(self.rng.integers(0, 30), 0.03, 0.2, shapes=(1, 0, 0, 0, 0))

    def _still_life(self) -> None:
        rng = self.rng
        self.surfaces[0].kind = str(rng.choice(["backdrop", "flat", "rough"], p=(0.65, 0.2, 0.15)))
        if rng.random() < 0.7:
            table = _rectangles(np.array([[0.5, rng.uniform(1.5, 1.9)]]), np.ones(2))
            self._paint(table, Surface(0.5, 0.9, 0.6, "flat", 0))
        parts = (self._ellipse, self._box, self._pole, self._building)
        for _ in range(rng.integers(1, 7)):
            x, y = rng.uniform(0.2, 0.8), rng.uniform(0.3, 0.85)
            radius = rng.uniform(0.07, 0.3)
            (self._ellipse if rng.random() < 0.6 else self._box)(x, y, radius)
            for _ in range(rng.integers(0, 20) * (rng.random() < 0.7)):
                part = rng.choice(len(parts), p=(0.45, 0.35, 0.15, 0.05))
                size = radius * rng.uniform(0.05, 0.5) / (2 if part == 2 else 1)
                part_x, part_y = rng.normal((x, y), radius / 2.5)
                parts[part](part_x, part_y, size)

    def _scatter(
        self,
        count: int | np.integer,
        smallest: float,
        largest: float,
        top: float = 0,
        shapes: tuple[float, ...] = (0.35, 0.2, 0.2, 0.1, 0.15),
    ) -> None:
        """Sizes follow a power law, as those of objects in photographs do."""
        painters = (self._box, self._ellipse, self._plant, self._building, self._pole)
        mix = self.rng.dirichlet(4 * np.array(shapes) + 1e-3)
        radii = 1 / self.rng.uniform(1 / largest, 1 / smallest, count)
        for radius in np.sort(radii)[::-1]:
            painter = painters[self.rng.choice(len(painters), p=mix)]
            painter(self.rng.uniform(0, 1), self.rng.uniform(top, 1), radius)

    def _frame(self, radius: float, tilt: float) -> NDArray[np.float64]:
        """A 2x2 map from a unit shape to a stretched, sheared and turned one."""
        stretch = np.exp(self.rng.normal(0, 0.4))
        shape = np.array([[stretch, self.rng.normal(0, 0.12)], [0, 1 / stretch]])
        return radius * shape @ _turn(tilt)

    def _box(self, x: float, y: float, radius: float) -> None:
        tilt = self.rng.normal(0, self.rng.choice([0.02, 1]))
        outline = _rectangles(np.zeros((1, 2)), np.ones(2)) @ self._frame(radius, tilt)
        self._paint(outline + np.array([x, y]), Surface(x, y, radius, "flat"))

    def _pole(self, x: float, y: float, radius: float) -> None:
        thickness = np.exp(self.rng.uniform(np.log(0.03), np.log(0.6)))
        tilt = float(self.rng.choice([0, np.pi / 2, self.rng.uniform(0, np.pi)]))
        outline = _rectangles(np.zeros((1, 2)), np.array([4, thickness])) @ _turn(tilt) * radius
        self._paint(outline + np.array([x, y]), Surface(x, y, radius * thickness, "pipe", tilt))

    def _ellipse(self, x: float, y: float, radius: float) -> None:
        outline = _circle(48) @ self._frame(radius, self.rng.uniform(0, np.pi))
        self._paint([outline + np.array([x, y])], Surface(x, y, radius, "round"))

    def _plant(self, x: float, y: float, radius: float) -> None:
        ragged = _circle(64) * np.exp(self.rng.normal(0, 0.15, (64, 1)))
        outline = ragged @ self._frame(radius, 0)
        self._paint([outline + np.array([x, y])], Surface(x, y, radius, "rough"))

    def _tree(self, x: float, foot: float, height: float) -> None:
        rise = np.linspace(0, 1, 8 + int(80 * height))
        reach = (1 - rise) ** self.rng.uniform(0.4, 1) * self.rng.uniform(0.15, 0.4)
        left, right = (reach * self.rng.uniform(0.4, 1.3, len(rise)) for _ in range(2))
        outline = np.stack([np.r_[-left, right[::-1]], -np.r_[rise, rise[::-1]]], axis=1)
        surface = Surface(x, foot - height / 2, height / 2, "rough")
        self._paint([outline * height + np.array([x, foot])], surface)

    def _building(self, x: float, y: float, radius: float) -> None:
        rng = self.rng
        frame, centre = self._frame(radius, rng.normal(0, 0.03)), np.array([x, y])
        wall = _rectangles(np.zeros((1, 2)), np.ones(2))
        self._paint(wall @ frame + centre, Surface(x, y, radius, "flat"))
        for _ in range(rng.integers(1, 4)):
            counts = rng.integers(1, 3 + int(24 * radius), 2)
            across, down = ((np.arange(n) + rng.uniform(0.4, 0.6)) * 2 / n - 1 for n in counts)
            centres = np.stack(np.meshgrid(across, down), axis=-1).reshape(-1, 2)
            centres = centres[rng.random(len(centres)) < rng.uniform(0.6, 1.5)]
            windows = _rectangles(centres, rng.uniform(0.1, 1, 2) / counts)
            self._paint(windows @ frame + centre, Surface(x, y, radius, "flat"))

    def _paint(
        self, outlines: list[NDArray[np.float64]] | NDArray[np.float64], surface: Surface
    ) -> None:
        pixels = list((np.asarray(outlines) * self.size).round().astype(np.int32))
        cv2.fillPoly(self.labels, pixels, (len(self.surfaces),))
        self.surfaces.append(surface)


def _turn(angle: float) -> NDArray[np.float64]:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.array([[cos, sin], [-sin, cos]])


def _rectangles(
    centres: NDArray[np.float64], half_sides: NDArray[np.float64]
) -> NDArray[np.float64]:
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    return centres[:, None] + corners * half_sides


def _circle(points: int) -> NDArray[np.float64]:
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)
