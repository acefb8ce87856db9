"""A GPU that is not there: the CPU computes, while polrr believes that it runs on `cuda` or `mps`.

    with pretend("mps") as device:
        ...
    assert not device.faults

A mark on a tensor's storage says that it lies on the device. What a real one would refuse is a
fault, and what would make the host wait for it is a wait. Kernels, streams, memory and NCCL are not
modelled, and the CPU's autocast stands in for the device's.
"""

import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import polrr
from polrr.utils import hardware

POLRR, TORCH = (str(Path(package.__file__).parent) for package in (polrr, torch))
# These look at a second tensor's shape or type alone, or move no data.
ANY_DEVICES = {"view_as", "expand_as", "reshape_as", "_has_compatible_shallow_copy_type", "__set__"}
FROM_LISTS = {"tensor", "as_tensor", "new_tensor"}
# Whether this thread is in an operation that runs on the device.
running = threading.local()


class Event(NamedTuple):
    what: str
    # The innermost line of polrr, and all of its functions that led there.
    where: str
    functions: frozenset[str]


def tensors_in(*values):
    return [each for each in tree_leaves(values) if isinstance(each, Tensor)]


def is_on_device(tensor):
    with torch._C.DisableTorchFunction():
        return getattr(tensor.untyped_storage(), "on_device", False)


def mark(tensor):
    with torch._C.DisableTorchFunction():
        tensor.untyped_storage().on_device = True
    return tensor


def event(what):
    frames = [x for x in traceback.extract_stack() if x.filename.startswith(POLRR)]
    where = f"{Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else "outside polrr"
    return Event(what, where, frozenset(each.name for each in frames))


class Kernels(TorchDispatchMode):
    """Sees the steps within an operation, a backward pass's too, and marks what they allocate."""

    def __init__(self, device):
        super().__init__()
        self.device = device

    def __torch_dispatch__(self, kernel, types, args=(), kwargs=None):
        result = kernel(*args, **(kwargs or {}))
        if getattr(running, "on_device", False):
            inputs = tensors_in(args, kwargs)
            for output in tensors_in(result):
                if all(output.untyped_storage() is not x.untyped_storage() for x in inputs):
                    mark(output)
            if any(map(is_on_device, inputs)) and self._reads_back(kernel, inputs):
                self.device.waits.add(event(str(kernel)))
        return result

    @staticmethod
    def _reads_back(kernel, inputs):
        if kernel == torch.ops.aten.index.Tensor:  # Only a mask makes the shape depend on values.
            return any(each.dtype == torch.bool for each in inputs[1:])
        needing_values = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        return not needing_values.isdisjoint(kernel.tags)


class Operations(TorchFunctionMode):
    """Sees each call of a torch function, decides where it runs, and runs it on the CPU."""

    def __init__(self, device):
        super().__init__()
        self.device, self.kind = device, device.kind

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name == "__get__":
            return self._attribute(function, args[0])
        if function is torch.device or name in ("_parse_to", "untyped_storage", *ANY_DEVICES):
            return function(*args, **kwargs)
        if name == "pin_memory":
            return args[0].clone()
        if name in ("to", "cpu"):
            return self._moved(*args, **kwargs) if name == "to" else self._moved(args[0], "cpu")

        tensors = tensors_in(args, kwargs)
        on_device = any(map(is_on_device, tensors))
        if kwargs.get("device") is not None and torch.device(kwargs["device"]).type != "meta":
            on_device = torch.device(kwargs["device"]).type == self.kind
            kwargs["device"] = "cpu"
        elif on_device:
            self._check_devices(name, tensors, kwargs)
        if on_device:
            self._check_operation(name, args)
        if getattr(kwargs.get("generator"), "on_device", on_device) != on_device:
            self.device.faults.add(event(f"{name} has the generator of another device"))
        if name in FROM_LISTS and on_device and not any(map(is_on_device, tensors_in(args[-1]))):
            self.device.waits.add(event(f"{name} uploads"))
            return self._checked(mark(function(*args, **kwargs).clone()))
        result = self._run(on_device, function, *args, **kwargs)
        return mark(result) if name == "__deepcopy__" and on_device else result

    def _run(self, on_device, function, *args, **kwargs):
        before, running.on_device = getattr(running, "on_device", False), on_device
        try:
            return self._checked(function(*args, **kwargs))
        finally:
            running.on_device = before

    def _attribute(self, getter, tensor):
        name = getattr(getter.__self__, "__name__", "")
        if name in ("device", "is_cpu", "is_cuda", "is_mps") and is_on_device(tensor):
            return torch.device(self.kind, 0) if name == "device" else name == f"is_{self.kind}"
        return getter(tensor)

    def _moved(self, tensor, *args, copy=False, **kwargs):
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
        source = is_on_device(tensor)
        if args and isinstance(args[0], Tensor):
            target = is_on_device(args[0])
        elif device is None or (device.type == "cpu" and _called_by_torch()):
            target = source  # torch's optimizers learn the true device from C++.
        else:
            target = device.type == self.kind
        if source != target and not non_blocking:
            self.device.waits.add(event("upload" if target else "download"))
        options = {"copy": copy or source != target, "memory_format": layout}
        return self._run(target, tensor.to, dtype or tensor.dtype, **options)

    def _check_devices(self, name, tensors, kwargs):
        for tensor in (each for each in tensors if not is_on_device(each)):
            is_index = name in ("__getitem__", "__setitem__") and not tensor.is_floating_point()
            if name == "copy_" or (is_index and tensor is not tensors[0]):
                if not kwargs.get("non_blocking"):
                    self.device.waits.add(event(f"{name} transfers"))
            elif tensor.ndim or (self.kind == "mps" and name.startswith("addc")):
                self.device.faults.add(event(f"{name} mixes devices"))

    def _check_operation(self, name, args):
        if name in ("numpy", "__array__"):
            self.device.faults.add(event("NumPy cannot see the device"))
        elif name == "tolist":
            self.device.waits.add(event("download"))
        elif name == "adaptive_avg_pool2d" and self.kind == "mps":
            size = args[1] if isinstance(args[1], tuple | list) else [args[1]] * 2
            if any(max(pair) % min(pair) for pair in zip(args[0].shape[-2:], size, strict=True)):
                self.device.faults.add(event("MPS pools only into regions of one size"))

    def _checked(self, result):
        for tensor in tensors_in(result) if self.kind == "mps" else ():
            if tensor.dtype == torch.float64 and is_on_device(tensor):
                self.device.faults.add(event("MPS has no float64"))
        return result


def _called_by_torch():
    frame = sys._getframe()
    while frame.f_code.co_filename == __file__:
        frame = frame.f_back
    return frame.f_code.co_filename.startswith(TORCH)


class Generator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.on_device = torch.device(device).type != "cpu"


class Device:
    def __init__(self, kind):
        self.kind, self.faults, self.waits = kind, set(), set()

    @contextmanager
    def in_this_thread(self):
        with Operations(self), Kernels(self):
            yield


@contextmanager
def pretend(kind):
    device, autocast, submit = Device(kind), torch.autocast, ThreadPoolExecutor.submit

    def submit_with_device(pool, function, *args, **kwargs):
        return submit(pool, device.in_this_thread()(function), *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hardware, "_device_count", lambda name: int(name in (kind, "cpu")))
        patch.setattr(hardware, "_best_device", lambda: torch.device(kind))
        patch.setattr(hardware, "has_fast_bf16", lambda name: name == "cuda")
        patch.setattr(torch, "autocast", lambda _, *args, **kw: autocast("cpu", *args, **kw))
        patch.setattr(torch, "Generator", Generator)
        patch.setattr(torch.cuda, "get_device_name", lambda *_: "pretended")
        patch.setattr(torch.cuda, "device", lambda _: nullcontext())
        patch.setattr(ThreadPoolExecutor, "submit", submit_with_device)
        with device.in_this_thread():
            yield device
