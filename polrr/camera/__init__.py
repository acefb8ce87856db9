"""From a camera's files to linear angle planes, and checks on what was captured."""

from polrr.camera.settings import Camera

__all__ = ["Camera"]
