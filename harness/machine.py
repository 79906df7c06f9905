"""This machine's cores and GPUs."""

import os
import platform
import re
import shutil
import sys
from functools import cache
from pathlib import Path

_OTHER_GPU_LIBRARIES = {"cupy", "jax", "onnxruntime", "paddle", "tensorflow", "tensorrt"}


def count_cores() -> int:
    """Return how many cores this process may use, within a container's or a Slurm job's limit."""
    import loky  # type: ignore[import-untyped, unused-ignore]

    allotted = os.environ.get("SLURM_CPUS_PER_TASK") or os.environ.get("SLURM_CPUS_ON_NODE")
    return min(loky.cpu_count(), int(allotted or sys.maxsize))


def count_visible_cores() -> int:
    """Return how many cores libraries such as torch see. They ignore a container's limit."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def has_gpu_driver() -> bool:
    return bool(shutil.which("nvidia-smi")) or any(
        map(os.path.exists, ["/dev/nvidiactl", "/dev/kfd"])
    )


def count_gpus() -> int:
    """Return how many GPUs torch can use."""
    # Importing torch takes seconds, so a machine with no GPU driver is spared it.
    if not has_gpu_driver():
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def hardware(device: str) -> str:
    """Return the name of the GPU if this process has put it to use, or else of the processor."""
    if device == "cuda":
        torch = sys.modules.get("torch")
        if torch and torch.cuda.is_initialized():
            return torch.cuda.get_device_name()
        if sys.modules.keys() & _OTHER_GPU_LIBRARIES:
            return "a GPU"
    return _processor()


@cache
def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = listing.exists() and re.search(r"model name\s*: (.+)", listing.read_text())
    return named[1] if named else platform.processor() or platform.machine()
