"""A run's folder: one writer at a time, a record of how it was made, and its checkpoints."""

import platform
import subprocess
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

import polrr
from polrr.errors import UserError
from polrr.files import write_json, write_text

RECORDED_PACKAGES = ("torch", "numpy", "hydra-core")


@dataclass
class RunFolder:
    path: Path
    _lock: BaseFileLock | None = field(default=None, repr=False)

    @property
    def last(self) -> Path:
        return self.path / "checkpoints" / "last.pt"

    @property
    def best(self) -> Path:
        return self.path / "checkpoints" / "best.pt"

    def claim(self, resuming: bool) -> None:
        """The lock dies with its process, so a killed run never blocks a resume."""
        self.path.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.path / ".lock")
        try:
            self._lock.acquire(blocking=False)
        except Timeout:
            raise UserError(
                f"Another process is training in {self.path}. Stop it, or choose another output=."
            ) from None
        earlier = (self.last, self.best, self.path / "config.yaml")
        if not resuming and any(file.exists() for file in earlier):
            raise UserError(
                f"{self.path} already holds a run. Continue it with resume={self.path}, or choose"
                " another output=DIR."
            )

    def release(self) -> None:
        if self._lock:
            self._lock.release()

    def record(self, config_yaml: str) -> None:
        write_text(self.path / "config.yaml", config_yaml)
        versions = {"polrr": polrr.__version__, "commit": _commit()}
        versions |= {"python": platform.python_version(), "platform": platform.platform()}
        versions |= {name: version(name) for name in RECORDED_PACKAGES}
        write_json(self.path / "versions.json", versions)


def _commit() -> str | None:
    checkout = Path(polrr.__file__).parents[1]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty"]
    try:
        return subprocess.run(command, cwd=checkout, capture_output=True, text=True).stdout.strip()
    except FileNotFoundError:
        return None
