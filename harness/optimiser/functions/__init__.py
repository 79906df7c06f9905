"""How each of torch's functions is recorded.

A handler takes the `Recorder`, the function and the function's arguments. It raises
`NotRecordedError` for a call that the graph can't hold exactly.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from . import convolution, elementwise, pooling, views

Handler = Callable[..., Any]


def _named(names: str, handler: Handler) -> dict[object, Handler]:
    """Give a handler the functions and the methods that have these names."""
    return {
        getattr(owner, name): handler
        for name in names.split()
        for owner in (torch, Tensor, functional)
        if callable(getattr(owner, name, None))
    }


HANDLERS: dict[object, Handler] = {
    **_named("conv2d conv3d", convolution.convolve),
    functional.batch_norm: convolution.batch_norm,
    **_named("relu relu_ leaky_relu", elementwise.relu),
    **_named("relu6 hardtanh elu gelu silu mish sigmoid tanh", elementwise.activate),
    **_named("hardswish hardsigmoid", elementwise.activate),
    **_named("add add_ __add__ __iadd__ mul mul_ __mul__ __imul__", elementwise.combine),
    functional.dropout: elementwise.dropout,
    functional.dropout2d: elementwise.dropout,
    **_named("max_pool2d avg_pool2d", pooling.pool_2d),
    **_named("max_pool3d avg_pool3d", pooling.pool_3d),
    **_named("amax amin mean sum", pooling.reduce),
    **_named("max", pooling.maximum),
    **_named("view reshape flatten unflatten squeeze unsqueeze transpose permute", views.view),
    **_named("movedim narrow select split chunk __getitem__ contiguous clone detach", views.view),
    **_named("cat concat", views.concatenate),
}
