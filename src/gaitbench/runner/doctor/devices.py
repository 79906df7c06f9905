"""Checks of the processor, the memory and the GPUs."""

import os
from collections.abc import Iterator

from ...harness import machine
from ...harness.errors import GaitbenchError


def processor() -> Iterator[str]:
    yield f"{machine.hardware('cpu')}; cores: {machine.count_cores()}"


def memory() -> Iterator[str]:
    import psutil

    found = psutil.virtual_memory()
    yield f"{found.available / 1e9:.1f} GB free, of {found.total / 1e9:.1f}"


def gpus() -> Iterator[str]:
    if count := machine.count_gpus():
        import torch

        for gpu in map(torch.cuda.get_device_properties, range(count)):
            yield f"{gpu.name}, with {gpu.total_memory / 1e9:.0f} GB"
    elif not machine.has_gpu_driver():
        yield "None, so models run on the processor"
    elif os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        yield "Hidden by CUDA_VISIBLE_DEVICES, so models run on the processor"
    else:
        raise GaitbenchError(
            "There is a GPU driver, but torch can use no GPU. Install a build of torch that suits "
            "the driver (pytorch.org lists them), or set CUDA_VISIBLE_DEVICES=-1 to do without."
        )
