"""A run's folder: one writer at a time, a record of how it was made, and its checkpoints."""

import logging
import platform
import subprocess
from collections import ChainMap
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml
from filelock import Timeout

import polrr
from polrr.checkpoints.format import Checkpoint
from polrr.checkpoints.origin import code_folder
from polrr.utils.errors import UserError
from polrr.utils.files import atomic_write, locked, write_json, write_text
from polrr.utils.source_code import import_path

log = logging.getLogger(__name__)

RECORDED_PACKAGES = ("torch", "numpy", "hydra-core")


@dataclass
class RunFolder:
    path: Path

    @property
    def last(self) -> Path:
        return self.path / "checkpoints" / "last.pt"

    @property
    def best(self) -> Path:
        return self.path / "checkpoints" / "best.pt"

    def claim(self, until: ExitStack, resuming: bool) -> None:
        """The lock dies with its process, so a killed run never blocks a resume."""
        try:
            until.enter_context(locked(self.path, wait=False))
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

    def save(self, checkpoint: Checkpoint, path: Path) -> None:
        """Windows lets no one replace a file that is open, which must not end the run."""
        try:
            checkpoint.save(path)
        except PermissionError:
            beside = path.with_stem(f"{path.stem}-step{checkpoint.step}")
            checkpoint.save(beside)
            log.warning(f"Another program holds {path} open, so the newer one is {beside}.")

    def record(self, config: dict[str, Any]) -> None:
        text = yaml.safe_dump(config, allow_unicode=True, sort_keys=False)
        write_text(self.path / "config.yaml", text)
        versions = {"polrr": polrr.__version__, "commit": _commit()}
        versions |= {"python": platform.python_version(), "platform": platform.platform()}
        versions |= {name: version(name) for name in RECORDED_PACKAGES}
        write_json(self.path / "versions.json", versions)

    def keep_code(self, code: dict[str, str], sources: Iterable[dict[str, Path]]) -> None:
        """A copy of the user's modules. Each version that the run has used stays."""
        folder = self.path / code_folder(code)
        for module, file in ChainMap(*sources).items():
            with atomic_write(folder / import_path(module, file)) as copy:
                copy.write(file.read_bytes())


def _commit() -> str | None:
    checkout = Path(polrr.__file__).parents[1]
    if not (checkout / ".git").exists():
        return None
    command = ["git", "describe", "--always", "--dirty"]
    try:
        return subprocess.run(command, cwd=checkout, capture_output=True, text=True).stdout.strip()
    except FileNotFoundError:
        return None
