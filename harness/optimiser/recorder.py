"""Turning a model's tensors into nodes of the graph, and nodes into deferred tensors."""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

import torch
from torch import Tensor, nn

from .deferred import DeferredTensor, FrameBuffer
from .direct import channels_last
from .graph import Layer, Maps, Node
from .layout import ORDERS, Layout, Part, to_frames
from .steps import StepLog
from .weights import WeightCopies

FLOATS = (torch.float32, torch.bfloat16, torch.float16)


class NotRecordedError(Exception):
    """The graph can't hold a call, so it must run as it is."""


def require(condition: object) -> None:
    if not condition:
        raise NotRecordedError


def is_waiting(value: object) -> bool:
    """Tell whether a value is a deferred stack of frames that nothing has read yet."""
    buffer = value.buffer if isinstance(value, DeferredTensor) else None
    return isinstance(buffer, FrameBuffer) and buffer.memory is None


def is_ordinary(value: object) -> bool:
    """Tell whether a value is a dense tensor of floats, on a CPU or a CUDA GPU."""
    if is_waiting(value):
        return True
    if not (isinstance(value, Tensor) and type(value) in (Tensor, nn.Parameter, DeferredTensor)):
        return False
    dense = value.layout is torch.strided and not value.is_nested
    return dense and value.dtype in FLOATS and (value.is_cpu or value.is_cuda)


def meta(tensor: Tensor) -> Tensor:
    """Return a tensor with the same shape and strides, and no values."""
    if isinstance(tensor, DeferredTensor) and is_waiting(tensor):
        return tensor.meta
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def new_meta(shape: Sequence[int], dtype: torch.dtype, *, last: bool) -> Tensor:
    """Return a tensor with no values, in the usual layout or with its channels `last`."""
    layout = channels_last(len(shape)) if last else torch.contiguous_format
    return torch.empty(shape, dtype=dtype, device="meta", memory_format=layout)


class Recorder:
    """What the recording of one model's layers needs: its steps and its weights."""

    def __init__(self, log: StepLog) -> None:
        self.log, self.weights = log, WeightCopies()

    def order(self, tensor: Tensor, orders: Sequence[str] = ORDERS) -> str:
        """Return an order of axes in which a waiting tensor is a stack of frames."""
        for order in orders:
            if _part(tensor, order):
                return order
        raise NotRecordedError

    def node(self, tensor: Tensor, order: str) -> Node:
        """Return a tensor's frames. A plain one is copied, since the model may still change it."""
        if not (part := _part(tensor, order)):
            require(is_ordinary(tensor) and tensor.ndim == len(order) and tensor.numel())
            self.log.passes -= tensor.numel()
            return Node.holding(to_frames(tensor, order))
        node = _buffer(tensor).node
        frames, channels, height, width = (each.stop - each.start for each in part)
        shape = frames, channels, height, width
        if shape == node.maps.shape:
            return node
        if frames < node.maps.shape[0]:
            return Node.holding(node.compute(self.log)[part])
        crop = itemgetter((slice(None), *part[1:]))
        return Node(replace(node.maps, shape=shape), crop, [node])

    def output(self, node: Node, view: Tensor, order: str) -> Tensor:
        """Return a node as a tensor with a new buffer, and with the shape and strides of `view`."""
        buffer = FrameBuffer(node, Layout.of(view, order), self.log)
        tensor = DeferredTensor(view, buffer, node.maps.device)
        tensor.parts[order] = tuple(slice(0, size) for size in node.maps.shape)
        return tensor

    def apply(self, layer: Layer, inputs: Sequence[Node], view: Tensor, order: str) -> Tensor:
        """Record a layer whose output looks like `view`, and has the frames of its first input."""
        first = inputs[0].maps
        channels, height, width = (view.shape[order.index(axis)] for axis in "CHW")
        maps = Maps((first.shape[0], channels, height, width), view.dtype, first.device)
        return self.output(Node(maps, layer, inputs), view, order)

    def apply_in_place(self, layer: Layer, inputs: Sequence[Node], tensor: Tensor) -> Tensor:
        """Record a layer that overwrites its first input, which must be the whole of its buffer."""
        require(is_waiting(tensor) and _buffer(tensor).node is inputs[0])
        _buffer(tensor).replace_node(Node(inputs[0].maps, layer, inputs))
        return tensor


def _buffer(tensor: Tensor) -> FrameBuffer:
    assert isinstance(tensor, DeferredTensor)
    assert isinstance(tensor.buffer, FrameBuffer)
    return tensor.buffer


def _part(tensor: Tensor, order: str) -> Part | None:
    """Return the part of its buffer's node that a waiting tensor is, if it is one."""
    if not (isinstance(tensor, DeferredTensor) and is_waiting(tensor)):
        return None
    if order not in tensor.parts:
        tensor.parts[order] = _buffer(tensor).layout.find(tensor.meta, order)
    return tensor.parts[order]
