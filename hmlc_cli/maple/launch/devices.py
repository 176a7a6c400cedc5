"""Which devices to use, and at what precision."""

from __future__ import annotations

import importlib.util
import logging
import os
import re
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from hmlc_cli.errors import HmlcError, UsageError, counted
from hmlc_cli.resources import feeding_threads, thread_count

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)

_EXTRA = (
    *("torch", "torchvision", "timm", "torch_geometric", "safetensors", "sentence_transformers"),
    *("tensorboard", "onnxscript", "onnxruntime"),
)
_GRANTS = ("CUDA_VISIBLE_DEVICES", "SLURM_STEP_GPUS", "SLURM_JOB_GPUS")  # the first that is set decides
_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # NVIDIA's, AMD's, and WSL's


def has_gpu(device: str) -> bool:
    """Whether --device means a GPU that MAPLE can use. With no sign of one, it spares torch's slow import."""
    if device == "auto":
        possible = _grant() or "torch" in sys.modules or any(map(os.path.exists, _DRIVERS))
        if not (possible and all(map(importlib.util.find_spec, _EXTRA))):
            return False
    return visible_devices(device) != ["cpu"]


def require_extra() -> None:
    """Say how to install the deep learning packages if any is missing. Imports none of them."""
    if missing := [name for name in _EXTRA if importlib.util.find_spec(name) is None]:
        raise HmlcError(
            f"this command needs the maple extra ({', '.join(missing)} not installed); "
            'in the hmlc source folder, run: pip install ".[maple]"'
        )


def visible_devices(device: str) -> list[str]:
    """What --device stands for: every visible GPU for ``cuda``, and for ``auto`` the CPU if there is none.

    Under ``auto`` too, it is an error to have been given GPUs that cannot be used.
    """
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", device):
        raise UsageError(f"--device {device!r} must be auto, cpu, cuda or cuda:N")
    if device == "cpu":
        return ["cpu"]
    import torch

    gpus, faults = working_gpus()
    chosen, granted = [gpu for gpu in gpus if device in ("auto", "cuda", gpu)], _grant()
    needs_all = device == "cuda" or (device == "auto" and granted)
    if faults and (needs_all or not chosen):
        raise HmlcError(f"{'; '.join(faults)}\nmend the driver or PyTorch, or give --device cpu")
    if not chosen and (granted or device != "auto"):
        asked = f"{granted} names GPUs" if device == "auto" else f"--device {device} was given"
        raise HmlcError(
            f"{asked}, but PyTorch {torch.__version__} sees {counted(len(gpus), 'GPU')}; "
            "check the driver, CUDA_VISIBLE_DEVICES and the job's --gpus, or give --device cpu"
        )
    if faults:
        log.warning("%s; using %s", "; ".join(faults), ", ".join(chosen))
    return chosen or ["cpu"]


def _grant() -> str | None:
    """The variable by which this job was given GPUs, if it was."""
    name = next((name for name in _GRANTS if name in os.environ), None)
    return name if name and os.environ[name] not in ("", "-1", "NoDevFiles") else None


def working_gpus() -> tuple[list[str], list[str]]:
    """The GPUs that this PyTorch can run on, and what is wrong with any others.

    Until CUDA has started, torch counts through NVML, which also lists what an old driver or MIG puts out
    of reach. Nothing here makes a context, which on a GPU in exclusive mode would lock the workers out.
    """
    import torch

    if not torch.cuda.device_count():
        return [], []
    wheel = f"PyTorch {torch.__version__}"
    try:
        with warnings.catch_warnings(action="ignore"):  # of architectures, which are checked below
            torch.cuda.init()
    except RuntimeError as error:
        cause = str(error).strip().splitlines()[0].split(". ")[0].rstrip(".")
        return [], [f"CUDA does not start under {wheel} ({cause}): install a PyTorch built for this driver"]
    gpus, faults = [], []
    for index in range(torch.cuda.device_count()):
        major, minor = torch.cuda.get_device_capability(index)
        if torch.version.hip or _has_kernels(torch.cuda.get_arch_list(), major, minor):
            gpus.append(f"cuda:{index}")
        else:
            faults.append(f"{wheel} has no code for cuda:{index} (sm_{major}{minor}): install one that has")
    return gpus, faults


def _has_kernels(architectures: Sequence[str], major: int, minor: int) -> bool:
    """Machine code (sm_80) runs on later GPUs of its generation, and PTX (compute_80) on any later one."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(architectures))
    return any(
        (int(first), int(second)) <= (major, minor) and (kind == "compute" or int(first) == major)
        for kind, first, second in built
    )


def shared_precision(choices: Sequence[str]) -> str:
    """One precision for devices that would each take their own of `choices`."""
    return max(choices, key=["bf16", "fp32", "fp16"].index)


def resolve_precision(precision: str, device: torch.device, cpu_bf16: bool = False) -> str:
    """``auto`` is bf16 on a GPU that has it (compute capability 8, as the A100), else fp16.

    On a CPU it is fp32, or with `cpu_bf16` bf16 where the CPU has that.
    """
    import torch

    if precision != "auto":
        return precision
    if device.type != "cuda":
        return "bf16" if cpu_bf16 and cpu_has_bf16() else "fp32"
    return "bf16" if torch.cuda.get_device_capability(device)[0] >= 8 else "fp16"


def cpu_has_bf16() -> bool:
    """Whether the CPU multiplies bf16 itself. Elsewhere PyTorch emulates it, far more slowly than fp32."""
    info = Path("/proc/cpuinfo")
    return info.exists() and b"avx512_bf16" in info.read_bytes()


def autocast(device: torch.device, precision: str) -> AbstractContextManager:
    """Mixed precision for a forward pass in the calling thread."""
    import torch

    dtype = torch.float16 if precision == "fp16" else torch.bfloat16
    return torch.autocast(device.type, dtype, enabled=precision != "fp32")


def send(values: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Copy to the device. From pinned memory, the host need not wait for the work queued there."""
    return (values.pin_memory() if device.type == "cuda" else values).to(device, non_blocking=True)


@contextmanager
def within_gpu_memory() -> Iterator[None]:
    import torch

    try:
        yield
    except torch.OutOfMemoryError:
        raise HmlcError("the GPU is out of memory; give a smaller --batch-size, or use more GPUs") from None


def decoding_threads(devices: Sequence[str]) -> int:
    """For GPUs, all of the job's CPUs."""
    return thread_count() if devices[0] == "cpu" else feeding_threads()
