"""Recording pooling layers, and reducing an axis without a change of layout."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor

from ..deferred import DeferredTensor, IndexBuffer
from ..direct import as_frames, as_video
from ..layout import IMAGES, VIDEOS, from_frames, is_channels_last
from ..recorder import Recorder, meta, new_meta, require
from ..weights import memory_order


def pool_2d(recorder: Recorder, func: Any, input: Tensor, *args: Any, **options: Any) -> Tensor:
    recorder.order(input, [IMAGES])
    args, options = deepcopy((args, options))
    return _pool(recorder, lambda maps: func(maps, *args, **options), input, IMAGES)


def pool_3d(
    recorder: Recorder, func: Any, input: Tensor, kernel_size: Any, *args: Any, **options: Any
) -> Tensor:
    """Record a 3D pooling layer that treats each frame alone."""
    recorder.order(input, [VIDEOS])
    require(isinstance(kernel_size, list | tuple) and kernel_size[0] == 1)
    args, options = deepcopy(((kernel_size, *args), options))
    return _pool(recorder, lambda x: as_frames(func(as_video(x), *args, **options)), input, VIDEOS)


def _pool(
    recorder: Recorder, pool: Callable[[Tensor], Tensor], input: Tensor, order: str
) -> Tensor:
    view = meta(input)
    # A trial shows the output's size, a stride along the frames, and whether autocast applies.
    trial = pool(torch.zeros(3, 1, *view.shape[-2:], dtype=view.dtype, device=input.device))
    require(len(trial) == 3 and trial.dtype is view.dtype)
    shape = *view.shape[:-2], *trial.shape[-2:]
    output = new_meta(shape, view.dtype, last=is_channels_last(view))
    return recorder.apply(pool, [recorder.node(input, order)], output, order)


def reduce(recorder: Recorder, func: Any, input: Tensor, dim: Any, keepdim: bool = False) -> Tensor:
    return _reduced(func, _values(recorder, input), dim, keepdim)


def maximum(recorder: Recorder, _: Any, input: Tensor, dim: int, keepdim: bool = False) -> Any:
    """Return `torch.max` along an axis, with deferred indices."""
    require(isinstance(dim, int))
    values = _values(recorder, input)
    largest = _reduced(torch.amax, values, dim, keepdim)
    buffer = IndexBuffer(lambda: values.max(dim, keepdim).indices)
    view = new_meta(largest.shape, torch.int64, last=False)
    return torch.return_types.max((largest, DeferredTensor(view, buffer, values.device)))


def _values(recorder: Recorder, input: Tensor) -> Tensor:
    """Return a waiting tensor's values in the graph's own layout. They must not be changed."""
    order = recorder.order(input)
    frames = recorder.node(input, order).compute(recorder.log)
    return from_frames(frames, order, len(meta(input)))


def _reduced(func: Any, values: Tensor, dim: Any, keepdim: bool) -> Tensor:
    """Reduce with the axes in the order that they have in memory, which is many times as fast."""
    axes = list(dim) if isinstance(dim, list | tuple) else [dim]
    require(axes and all(axis in range(-values.ndim, values.ndim) for axis in axes))
    order = memory_order(values)
    reduced = func(values.permute(order), [order.index(axis % values.ndim) for axis in axes], True)
    reduced = reduced.movedim(list(range(values.ndim)), order)
    return (reduced if keepdim else reduced.squeeze(axes)).contiguous()
