"""Choosing the device, and the precision that is fastest on it."""

import logging
import os
import re
import shutil
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from polrr.utils.errors import UserError, require

log = logging.getLogger(__name__)

PRECISIONS = ("auto", "fp32", "bf16")
# Limits on oneDNN's instruction set, under which it emulates bf16 or cannot train in it.
LIMITS_BELOW_BF16 = re.compile("SSE41|AVX|AVX2.*|AVX512_CORE(_VNNI)?", re.IGNORECASE)
UNUSED_CARD = (
    "NVIDIA's driver is installed, but this PyTorch can use no card: check CUDA_VISIBLE_DEVICES,"
    " or choose a build at https://pytorch.org/get-started/locally/."
)


@dataclass
class ComputeConfig:
    """The keys of every command that runs a model."""

    device: str
    precision: str

    def __post_init__(self) -> None:
        check_precision(self.precision)
        self.torch_device = choose_device(self.device)


def choose_device(name: str = "auto") -> torch.device:
    """`auto` takes CUDA, then MPS, then the CPU, and warns of a card that it has to pass over."""
    if name == "auto":
        return _best_device()
    known = re.fullmatch("(cpu|mps|cuda)(:[0-9]+)?", name)
    require(bool(known), "device", name, "auto, cpu, mps, cuda or cuda:N")
    kind, _, index = name.partition(":")
    if int(index or 0) >= _device_count(kind):
        fix = UNUSED_CARD if kind == "cuda" and _has_unused_card() else "Use device=auto."
        raise UserError(f"device={name}: PyTorch finds no such device here. {fix}")
    return torch.device(kind, int(index)) if index else torch.device(kind)


def describe_device(device: torch.device, precision: str | None = None) -> str:
    """Such as `cuda:1 (Tesla T4)` or, given the precision, `cpu (AMD EPYC, 2 threads, fp32)`."""
    details: list[str | None] = []
    if device.type == "cuda":
        details.append(torch.cuda.get_device_name(device))
    elif device.type == "cpu":
        threads, name = torch.get_num_threads(), torch.cpu.get_capabilities().get("cpu_name")
        details += [name, f"{threads} thread{'s' * (threads > 1)}"]
    if precision:
        details.append("bf16" if uses_bf16(device, precision) else "fp32")
    return f"{device} ({', '.join(filter(None, details))})" if details else str(device)


@cache
def _best_device() -> torch.device:
    if _has_unused_card():
        log.warning(f"Running on the CPU, as device=cpu does without this warning. {UNUSED_CARD}")
    return torch.device(next(kind for kind in ("cuda", "mps", "cpu") if _device_count(kind)))


def _device_count(kind: str) -> int:
    module = torch.get_device_module(kind)
    return module.device_count() if module.is_available() else 0


def _has_unused_card() -> bool:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not (hidden or _device_count("cuda")) and shutil.which("nvidia-smi") is not None


@cache
def has_fast_bf16(device_type: str) -> bool:
    """Where bf16 is only emulated, it is slower than fp32."""
    if device_type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device_type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
    # oneDNN uses AMX only beside AVX512-BF16, which some virtual machines hide.
    is_native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return is_native and not LIMITS_BELOW_BF16.fullmatch(limit)


def check_precision(precision: str) -> None:
    require(precision in PRECISIONS, "precision", precision, "auto, fp32 or bf16")


def uses_bf16(device: torch.device, precision: str) -> bool:
    return has_fast_bf16(device.type) if precision == "auto" else precision == "bf16"


def autocast(device: torch.device, precision: str) -> torch.autocast:
    """For a forward pass. Every model and loss passes here, so this is where fp32 ends TF32.

    That holds for the process, since the backward pass reads the same switch.
    """
    if device.type == "cuda" and not torch.compiler.is_compiling():
        torch.backends.cudnn.allow_tf32 = precision != "fp32"
    return torch.autocast(device.type, torch.bfloat16, uses_bf16(device, precision))


def is_eager_inference() -> bool:
    """True with autograd off and no export running."""
    return not (torch.is_grad_enabled() or torch.compiler.is_exporting())


def constant(values: ArrayLike, like: torch.Tensor) -> torch.Tensor:
    """`like.new_tensor(values)`, made once: an upload waits for a GPU, and no graph can hold it."""
    make = _new_constant if torch.compiler.is_exporting() else _kept_constant
    flat = make(tuple(np.ravel(values).tolist()), like.dtype, like.device)
    return flat.view(np.shape(values))


def _new_constant(values: Any, dtype: torch.dtype, device: torch.device) -> torch.Tensor:
    return torch.tensor(values, dtype=dtype, device=device)


# Made outside inference mode, since training may ask for the same values later.
_kept_constant = cache(torch.inference_mode(False)(_new_constant))


def full_precision(tensor: torch.Tensor) -> torch.autocast:
    """For physics, reductions and outputs, which bf16's 8 bits would coarsen."""
    return torch.autocast(tensor.device.type, enabled=False)
