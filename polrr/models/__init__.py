"""Methods that map angle planes `(B, 4, H, W)` to a `Separation`.

Checkpoints store these names, so they stay as they are.
"""

from polrr.models.stokes_net import StokesNet
from polrr.models.two_stage import TwoStage

__all__ = ["StokesNet", "TwoStage"]
