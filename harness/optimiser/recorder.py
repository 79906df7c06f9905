"""Turning a model's tensors into nodes of the graph, and nodes into deferred tensors."""

from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

import torch
from torch import Tensor, nn

from .deferred import DeferredTensor, FrameBuffer
from .direct import channels_last
from .graph import Layer, Maps, Node
from .layout import ORDERS, Layout, to_frames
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
        require(is_waiting(tensor))
        layout, view = _buffer(tensor).layout, meta(tensor)
        for order in orders:
            if layout.find(view, order):
                return order
        raise NotRecordedError

    def node(self, tensor: Tensor, order: str) -> Node:
        """Return a tensor's frames. A plain one is copied, since the model may still change it."""
        if not is_waiting(tensor):
            require(is_ordinary(tensor) and tensor.ndim == len(order) and tensor.numel())
            return Node.holding(to_frames(tensor, order))
        buffer = _buffer(tensor)
        node, part = buffer.node, buffer.layout.find(meta(tensor), order)
        if not part:
            return Node.holding(to_frames(tensor, order))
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
        return DeferredTensor(view, buffer, node.maps.device)

    def apply(self, layer: Layer, inputs: Sequence[Node], view: Tensor, order: str) -> Tensor:
        """Record a layer whose output looks like `view`."""
        walks, frames, channels, height, width = Layout.of(view, order).sizes
        maps = Maps((walks * frames, channels, height, width), view.dtype, inputs[0].maps.device)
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
