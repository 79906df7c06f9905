"""Recording activations, sums and products."""

from typing import Any

import torch
from torch import Tensor

from ..graph import Layer, Node
from ..layers import Relu
from ..recorder import Recorder, is_ordinary, is_waiting, meta, require


def relu(
    recorder: Recorder, func: Any, input: Tensor, negative_slope: float = 0, inplace: bool = False
) -> Tensor:
    in_place = inplace or func.__name__ == "relu_"
    return _apply(recorder, Relu(float(negative_slope)), input, in_place=in_place)


def activate(
    recorder: Recorder, func: Any, input: Tensor, inplace: bool = False, **options: Any
) -> Tensor:
    require(all(isinstance(option, int | float | str) for option in options.values()))
    return _apply(recorder, lambda maps: func(maps, **options), input, in_place=inplace)


def dropout(_: Recorder, __: Any, input: Tensor, *, training: bool, **___: Any) -> Tensor:
    require(not training)
    return input


def combine(recorder: Recorder, func: Any, input: Tensor, other: Any) -> Tensor:
    """Record a sum or a product that has the shape of its first term."""
    operation = torch.add if "add" in func.__name__ else torch.mul
    in_place = func.__name__ in ("add_", "mul_", "__iadd__", "__imul__")
    if isinstance(other, int | float):
        return _apply(recorder, lambda maps: operation(maps, other), input, in_place=in_place)
    order = recorder.order(input if is_waiting(input) or in_place else other)
    require(is_ordinary(input) and is_ordinary(other))
    view, second = meta(input), meta(other)
    require((view.dtype, input.device) == (second.dtype, other.device))
    require(view.ndim == second.ndim == len(order) and 0 not in view.stride())
    for axis, size, other_size in zip(order, view.shape, second.shape, strict=True):
        require(size == other_size or (other_size == 1 and axis in "CHW"))
    # Reading one term may fill the buffer of the other, so the first term is looked at last.
    added = recorder.node(other, order)
    return _record(recorder, operation, input, order, [added], in_place=in_place)


def _apply(recorder: Recorder, layer: Layer, input: Tensor, *, in_place: bool) -> Tensor:
    return _record(recorder, layer, input, recorder.order(input), [], in_place=in_place)


def _record(
    recorder: Recorder, layer: Layer, input: Tensor, order: str, more: list[Node], *, in_place: bool
) -> Tensor:
    inputs = [recorder.node(input, order), *more]
    if in_place:
        return recorder.apply_in_place(layer, inputs, input)
    return recorder.apply(layer, inputs, meta(input).clone(), order)
