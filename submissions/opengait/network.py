"""Builds and calls a checkout's model without CUDA, a process group or a folder of pickles."""

import random
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

_IS_CUDA = Tensor.is_cuda.__get__  # type: ignore[attr-defined]


class CudaMeans(TorchFunctionMode):
    """Inside this block, `tensor.cuda()` and `tensor.is_cuda` refer to `device`, even a CPU."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self.device = device

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func is Tensor.cuda:
            return args[0].to(self.device)
        if func == _IS_CUDA and self.device == "cpu":
            return True
        return func(*args, **kwargs or {})


def build_network(settings: dict[str, Any], device: str) -> Any:
    """Build the model of a configuration. Call it inside `Checkout.importable`."""

    def start(model: Any, *_: Any, **__: Any) -> None:
        nn.Module.__init__(model)
        model.cfgs, model.engine_cfg = settings, settings["evaluator_cfg"]
        model.msg_mgr, model.iteration = import_module("utils").get_msg_mgr(), 0
        model.device = torch.device(device)
        model.build_network(settings["model_cfg"])
        model.init_parameters()  # Some models add a pretrained backbone here.
        transforms = import_module("data.transform").get_transform
        model.evaluator_trfs = transforms(model.engine_cfg["transform"])

    # These modules were imported only for this model, so changing them affects nothing else.
    cls = getattr(import_module("modeling.models"), settings["model_cfg"]["model"])
    for base in cls.__mro__:
        if base.__module__.rpartition(".")[0] == "modeling":  # These make the data loaders.
            base.__init__, base.init_parameters = start, lambda _: None
    for value in vars(import_module(cls.__module__)).values():
        if isinstance(value, type) and torch.no_grad in value.__bases__:
            # GaitSSB's subclass takes a flag, which today's torch mistakes for a function.
            value.__new__ = lambda own, *_, **__: object.__new__(own)  # type: ignore[assignment]
    with CudaMeans(device):
        return cls(settings, False).to(device).eval()


def image_channels(network: nn.Module) -> int:
    """Return the fewest channels that any convolution reads, which are those of the frames."""
    layers = [m for m in network.modules() if isinstance(m, nn.Conv2d | nn.Conv3d)]
    return min((layer.in_channels for layer in layers), default=1)


def seed_global_generators(rng: np.random.Generator) -> None:
    """Seed the generators from which OpenGait samples frames and points, at test time too."""
    random.seed(int(rng.integers(2**32)))
    seed = random.getrandbits(32)
    np.random.seed(seed)  # noqa: NPY002
    # `torch.manual_seed` would take as long as a GPU needs for a walk.
    torch.default_generator.manual_seed(seed)
    if torch.cuda.is_initialized():  # type: ignore[no-untyped-call]
        torch.cuda.manual_seed(seed)
