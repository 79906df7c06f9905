"""A CPU tensor that refuses what one on a GPU refuses, so that a missing transfer fails a test."""

import numpy as np
import torch
from torch.utils._pytree import tree_leaves

from gaitbench.harness.metrics.distances.gpu import TorchDevice


class RemoteTensor(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, arguments=(), options=None):
        # These are not the RuntimeError of a real GPU, since the CPU would then take over.
        name = function.__name__
        assert name not in ("numpy", "__array__"), "A tensor on the device was read by NumPy."
        for value in tree_leaves((arguments, options)):
            assert type(value) not in (np.ndarray, torch.Tensor), f"{name} mixes two devices."
        result = super().__torch_function__(function, types, arguments, options)
        return result.as_subclass(torch.Tensor) if name == "cpu" else result


def install(monkeypatch):
    """Make everything that is put on a `TorchDevice` a `RemoteTensor`."""

    def remote(method):
        return lambda *arguments: method(*arguments).as_subclass(RemoteTensor)

    for name in ("empty", "send"):
        monkeypatch.setattr(TorchDevice, name, remote(getattr(TorchDevice, name)))
