"""From a camera's files to linear angle planes, and checks on what was captured."""

from polrr.camera.settings import Camera, as_camera

__all__ = ["Camera", "as_camera"]
