"""The one exception that separates a user's mistake from a bug."""


class UserError(Exception):
    """A mistake that the user can put right. The message names the file or key, cause and fix."""


def require(condition: bool, key: str, value: object, expected: str) -> None:
    """Refuse a setting unless `condition` holds."""
    if not condition:
        raise UserError(f"{key}={value}: expected {expected}.")
