"""Reading PyTorch files from strangers."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import torch

from polrr.utils.errors import UserError


def load_tensors(path: Path, fix: str) -> dict[str, Any]:
    """A dictionary of tensors and plain values. Nothing in the file can run."""
    if not path.is_file():
        raise UserError(f"{path} does not exist. {fix}")
    try:
        _verify(path)
        content = torch.load(path, map_location="cpu", weights_only=True)
    except zipfile.BadZipFile as error:
        raise UserError(f"{path} is corrupt: its checksum fails. {fix}") from error
    except pickle.UnpicklingError as error:
        cause = "is corrupt, or is unsafe to load: it holds Python objects or predates PyTorch 1.6"
        raise UserError(f"{path} {cause}. {fix}") from error
    except Exception as error:  # Damage shows as whatever the parser happens to trip on.
        raise UserError(f"{path} is truncated, corrupt or not a PyTorch file. {fix}") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} holds no named weights. {fix}")
    return content


def _verify(path: Path) -> None:
    """torch writes a checksum for each tensor, and never reads it."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(damaged)
