"""Everything that a simulated set depends on, apart from its seed and size."""

from dataclasses import dataclass, field

from polrr.simulation.glass import GlassSettings
from polrr.simulation.sensor import SensorSettings
from polrr.utils.errors import require_share


@dataclass
class SceneSettings:
    """Folders of the user's own scenes, and the share that stays procedural beside them."""

    photographs: str | None = None
    captures: str | None = None
    procedural: float = 0.5

    def __post_init__(self) -> None:
        require_share("simulation.scenes.procedural", self.procedural)


@dataclass
class SimulationSettings:
    scenes: SceneSettings = field(default_factory=SceneSettings)
    glass: GlassSettings = field(default_factory=GlassSettings)
    sensor: SensorSettings = field(default_factory=SensorSettings)
    # The share of the training steps whose views all have glass, and come with a mask of it.
    masked: float = 0.0

    def __post_init__(self) -> None:
        require_share("simulation.masked", self.masked)
