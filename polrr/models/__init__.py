"""Methods that map angle planes `(B, 4, H, W)` to a `Separation`.

Checkpoints store these names, so they stay as they are.
"""

from polrr.models.baselines.bdn import BDN
from polrr.models.baselines.closed_form import Identity, Malus, MinAngle
from polrr.models.baselines.errnet import ERRNet
from polrr.models.baselines.farid import Farid
from polrr.models.baselines.inversion import Kong, Schechner
from polrr.models.baselines.reflectnet import ReflectNet
from polrr.models.baselines.rp2pn import RP2PN
from polrr.models.baselines.wen import Wen
from polrr.models.baselines.yang import Yang
from polrr.models.baselines.zhang import Zhang
from polrr.models.lei.released import Released
from polrr.models.lei.two_stage import TwoStage
from polrr.models.pane.pane_net import PaneNet
from polrr.models.pane.stokes_net import StokesNet

__all__ = [
    "BDN",
    "RP2PN",
    "ERRNet",
    "Farid",
    "Identity",
    "Kong",
    "Malus",
    "MinAngle",
    "PaneNet",
    "ReflectNet",
    "Released",
    "Schechner",
    "StokesNet",
    "TwoStage",
    "Wen",
    "Yang",
    "Zhang",
]
