"""Recording views, copies and joins, none of which computes anything."""

from collections.abc import Sequence
from numbers import Integral
from types import EllipsisType
from typing import Any

import torch
from torch import Tensor

from ..deferred import DeferredTensor, FrameBuffer, IndexBuffer
from ..layout import IMAGES, Layout, is_channels_last
from ..recorder import Recorder, is_waiting, new_meta, require


def view(recorder: Recorder, func: Any, input: DeferredTensor, *args: Any, **options: Any) -> Any:
    """Call the function on a tensor with no values, which shows whether it views or copies."""
    require(is_waiting(input))
    if func is Tensor.__getitem__:
        require(all(map(_is_basic_index, args[0] if isinstance(args[0], tuple) else args)))
    require(not any(isinstance(each, Tensor | torch.dtype) for each in (*args, *options.values())))
    own, device = input.meta, input.device

    def wrap(result: Tensor) -> Tensor:
        if result is own:
            return input
        if result.untyped_storage() is own.untyped_storage():
            return DeferredTensor(result, input.buffer, device)
        order = recorder.order(input)
        # A reshape that can't be a view is a view of a contiguous copy.
        copy = result if result.shape == own.shape else new_meta(own.shape, own.dtype, last=False)
        buffer = FrameBuffer(recorder.node(input, order), Layout.of(copy, order), recorder.log)
        return DeferredTensor(result, buffer, device)

    results = func(own, *args, **options)
    return wrap(results) if isinstance(results, Tensor) else tuple(map(wrap, results))


def concatenate(recorder: Recorder, _: Any, tensors: Sequence[Any], dim: int = 0) -> Tensor:
    """Record a join of maps along the channels, the rows or the columns, or a join of indices."""
    require(
        all(isinstance(each, DeferredTensor) and each.buffer.memory is None for each in tensors)
    )
    views = [tensor.meta for tensor in tensors]
    require(dim in range(-views[0].ndim, views[0].ndim))
    dim %= views[0].ndim
    others = {(each.dtype, each.ndim, each.shape[:dim], each.shape[dim + 1 :]) for each in views}
    require(len(others) == 1)
    ((dtype, _, before, after),) = others
    shape = *before, sum(each.shape[dim] for each in views), *after
    if isinstance(tensors[0].buffer, IndexBuffer):
        finders = [tensor.buffer.find for tensor in tensors]
        buffer = IndexBuffer(lambda: torch.cat([find() for find in finders], dim))
        return DeferredTensor(new_meta(shape, dtype, last=False), buffer, tensors[0].device)
    order = recorder.order(tensors[0])
    require(all(recorder.order(tensor, [order]) for tensor in tensors) and order[dim] in "CHW")
    output = new_meta(shape, dtype, last=all(map(is_channels_last, views)))
    axis, inputs = IMAGES.index(order[dim]), [recorder.node(tensor, order) for tensor in tensors]
    return recorder.apply(lambda *maps: torch.cat(maps, axis), inputs, output, order)


def _is_basic_index(index: object) -> bool:
    return isinstance(index, Integral | slice | EllipsisType | None) and not isinstance(index, bool)
