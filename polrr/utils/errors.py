"""The one exception that separates a user's mistake from a bug."""

import importlib
from types import ModuleType


class UserError(Exception):
    """A mistake that the user can put right. The message names the file or key, cause and fix."""


def is_mistake(error: Exception) -> bool:
    """The user's, or the system's refusal of a file, as from a full disk. The rest are bugs."""
    return isinstance(error, UserError) or (isinstance(error, OSError) and bool(error.filename))


def require(condition: bool, key: str, value: object, expected: str) -> None:
    """Refuse a setting unless `condition` holds."""
    if not condition:
        raise UserError(f"{key}={value}: expected {expected}.")


def require_share(key: str, value: float) -> None:
    require(0 <= value <= 1, key, value, "a share from 0 to 1")


def require_span(key: str, span: tuple[float, float], limit: float) -> None:
    holds = len(span) == 2 and 0 < span[0] <= span[1] < limit
    require(holds, key, span, f"[low, high], above 0 and below {limit}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a library that few users need, and that polrr therefore installs only on request."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f'This needs {module}. In the polrr checkout, run: pip install ".[{extra}]"'
        ) from error
