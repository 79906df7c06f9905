"""Tensors whose values are computed only when something reads them.

A deferred tensor has the shape and the strides that torch would have given it, and its views share
its buffer. So `view`, and writing through a view, work exactly as on a plain tensor.
"""

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from .graph import Node
from .layout import Layout, Part
from .steps import StepLog

_PROPERTIES = (
    *("shape", "ndim", "dtype", "device", "layout", "requires_grad"),
    *("is_cpu", "is_cuda", "is_nested", "is_sparse"),
)
_METHODS = ("size", "dim", "numel", "stride", "is_contiguous", "is_floating_point", "__len__")
_READ_NO_VALUES = {
    *(getattr(Tensor, name).__get__ for name in _PROPERTIES),
    *(getattr(Tensor, name) for name in _METHODS),
}

GRAPH_LOCK = threading.RLock()
"""Held while a graph changes, since a model may hand a deferred tensor to another thread."""


class Buffer(ABC):
    """The memory behind a deferred tensor and its views, which is filled on its first use."""

    memory: Tensor | None = None

    def filled(self) -> Tensor:
        with GRAPH_LOCK:
            if self.memory is None:
                self.memory = self._new_memory()
            return self.memory

    @abstractmethod
    def _new_memory(self) -> Tensor: ...


class IndexBuffer(Buffer):
    """A buffer for the positions of maxima, which are slow to find and rarely read."""

    def __init__(self, find: Callable[[], Tensor]) -> None:
        self.find = find

    def _new_memory(self) -> Tensor:
        return self.find().contiguous()


class FrameBuffer(Buffer):
    """A buffer that will hold a node's value. A layer that works in place gives it a new node."""

    def __init__(self, node: Node, layout: Layout, log: StepLog) -> None:
        self.node, self.layout, self._log = node, layout, log
        node.users.add(self)

    def replace_node(self, node: Node) -> None:
        self.node.users.discard(self)
        self.node = node
        node.users.add(self)

    def _new_memory(self) -> Tensor:
        value, sizes = self.node.compute(self._log), self.layout.sizes
        memory = value.new_empty(math.prod(sizes))
        memory.as_strided(sizes, self.layout.strides).copy_(value.view(sizes))
        self._log.passes -= len(memory)
        self.replace_node(Node(self.node.maps))  # Free the value.
        return memory


class DeferredTensor(Tensor):
    """A view of a `Buffer`. Any function that is given one gets a plain tensor in its place.

    Attributes:
        meta: A tensor on the meta device, with its shape, strides and offset.
        parts: For each order of axes that has been tried, the part of its buffer that it is.
    """

    meta: Tensor
    buffer: Buffer
    parts: dict[str, Part | None]
    _plain: Tensor | None

    @staticmethod
    def __new__(cls: Any, meta: Tensor, buffer: Buffer, device: torch.device) -> Any:
        self = Tensor._make_wrapper_subclass(
            cls, meta.shape, meta.stride(), meta.storage_offset(), dtype=meta.dtype, device=device
        )
        vars(self).update(meta=meta, buffer=buffer, parts={}, _plain=None)
        return self

    def plain(self) -> Tensor:
        if self._plain is None:
            meta, memory = self.meta, self.buffer.filled()
            self._plain = memory.as_strided(meta.shape, meta.stride(), meta.storage_offset())
        return self._plain

    @classmethod
    def __torch_function__(
        cls, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func in _READ_NO_VALUES and args[0]._plain is None:
            with torch._C.DisableTorchFunctionSubclass():
                return func(*args, **kwargs or {})
        return cls.__torch_dispatch__(func, types, args, kwargs)

    @classmethod
    def __torch_dispatch__(  # type: ignore[override]
        cls, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        """Call a function on plain tensors. Compiled code, such as TorchScript, arrives here."""
        args, kwargs = tree_map_only(cls, cls.plain, (args, kwargs or {}))
        return func(*args, **kwargs)
