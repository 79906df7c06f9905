"""The graph of recorded layers, and running it in chunks of frames.

Every value is `[frames, channels, height, width]`, in channels-last layout. A value is never
changed, and no model ever holds one. So it doesn't matter when a graph runs.
"""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from weakref import WeakSet

import torch
from torch import Tensor

from .layers import Convolution
from .steps import CHUNKS, FUSION, StepLog
from .threads import run_in_threads
from .windows import FrameWindows

CPU_CHUNK_BYTES = 2**23
"""The size of a chunk's largest maps. With larger weights it grows, so that they are read less."""
GPU_CHUNK_BYTES = 2**28

Layer = Callable[..., Tensor] | Convolution
_numbers = itertools.count()


@dataclass(frozen=True)
class Maps:
    """The shape and the type of a value."""

    shape: tuple[int, int, int, int]
    dtype: torch.dtype
    device: torch.device

    @property
    def numel(self) -> int:
        return math.prod(self.shape)

    def empty(self) -> Tensor:
        layout = torch.channels_last
        return torch.empty(self.shape, dtype=self.dtype, device=self.device, memory_format=layout)


class Node:
    """A layer that treats each frame alone, with its inputs. Once it has run, it is only a value.

    Attributes:
        windows: For a convolution along the frames, its first input, which is already computed.
        users: The nodes and deferred tensors' buffers that can still ask for its value.
    """

    def __init__(
        self,
        maps: Maps,
        layer: Layer | None = None,
        inputs: Iterable["Node"] = (),
        windows: FrameWindows | None = None,
    ) -> None:
        self.maps, self.number = maps, next(_numbers)
        self.value: Tensor | None = None
        self.users: WeakSet[object] = WeakSet()
        self.define(layer, inputs, windows)

    @classmethod
    def holding(cls, value: Tensor) -> "Node":
        frames, channels, height, width = value.shape
        node = cls(Maps((frames, channels, height, width), value.dtype, value.device))
        node.value = value
        return node

    def define(
        self, layer: Layer | None, inputs: Iterable["Node"], windows: FrameWindows | None
    ) -> None:
        self.layer, self.inputs, self.windows = layer, tuple(inputs), windows
        for node in self.inputs:
            node.users.add(self)

    def compute(self, log: StepLog) -> Tensor:
        """Return the value. Keep it, and any other on the way that can still be asked for."""
        if self.value is None:
            with torch.no_grad(), torch.autocast(self.maps.device.type, enabled=False):
                _run(self, log)
        assert self.value is not None
        return self.value


def _run(target: Node, log: StepLog) -> None:
    nodes = _pending(target)
    inside = set[object](nodes)
    kept = {node for node in nodes if node is target or not inside.issuperset(node.users)}
    _fuse(nodes, kept, log)
    nodes = _pending(target)
    functions = [_function(node, log) for node in nodes]
    last_user = {given: node for node in nodes for given in node.inputs}
    results = {node: node.maps.empty() for node in kept}
    log.passes -= sum(node.maps.numel for node in kept)

    def run_chunk(chunk: slice) -> None:
        values = {node: node.value[chunk] for node in last_user if node.value is not None}
        for node, function in zip(nodes, functions, strict=True):
            values[node] = function(chunk, *(values[given] for given in node.inputs))
            if node in results:
                results[node][chunk] = values[node]
            for given in node.inputs:
                if last_user[given] is node:
                    values.pop(given, None)

    threads = torch.get_num_threads() if target.maps.device.type == "cpu" else 1
    run_in_threads(run_chunk, _chunks(nodes, threads, log), threads)
    for node, result in results.items():
        node.value = result
        node.define(None, (), None)


def _pending(target: Node) -> list[Node]:
    """Return the nodes that must run for a value, in the order in which they were recorded."""
    found, waiting = set[Node](), [target]
    while waiting:
        node = waiting.pop()
        if node.value is None and node not in found:
            found.add(node)
            waiting += node.inputs
    return sorted(found, key=lambda node: node.number)


def _fuse(nodes: list[Node], kept: set[Node], log: StepLog) -> None:
    """Merge each convolution with the layers after it, while nothing else needs its output."""
    uses = Counter(given for node in nodes for given in node.inputs)
    for node in nodes:
        if any(given.maps != node.maps for given in node.inputs):
            continue  # A sum that broadcasts is not a residual.
        for given in node.inputs:
            if not isinstance(given.layer, Convolution) or uses[given] > 1 or given in kept:
                continue
            if (fused := given.layer.fused_with(node.layer)) and log.take(FUSION):
                log.passes += node.maps.numel if fused.norm is node.layer else 0
                others = [other for other in node.inputs if other is not given]
                node.define(fused, [*given.inputs, *others], given.windows)
                break


def _function(node: Node, log: StepLog) -> Callable[..., Tensor]:
    """Return a function that takes the place of a chunk and a node's inputs for that chunk."""
    layer, windows = node.layer, node.windows
    assert layer
    if not isinstance(layer, Convolution):
        return lambda _, *inputs: layer(*inputs)
    kernel, slope = layer.kernel(node.maps.shape, log), layer.slope
    if windows:
        return lambda chunk, residual=None: windows.convolve(kernel, chunk, residual, slope)
    return lambda _, maps, residual=None: kernel(maps, residual, slope)


def _chunks(nodes: list[Node], threads: int, log: StepLog) -> list[slice]:
    """Cut the frames into chunks that fit in the cache, and that the threads can share evenly."""
    frames = nodes[-1].maps.shape[0]
    largest = max(node.maps.numel * node.maps.dtype.itemsize for node in nodes)
    weights = {node.layer.weight for node in nodes if isinstance(node.layer, Convolution)}
    size = max(CPU_CHUNK_BYTES, sum(weight.values.nbytes for weight in weights) // 2)
    if nodes[-1].maps.device.type != "cpu":
        size = GPU_CHUNK_BYTES
    count = min(-(-largest // (size * threads)) * threads, frames)
    if count == 1 or frames < threads or not log.take(CHUNKS):
        return [slice(0, frames)]
    ends = [frames * index // count for index in range(count + 1)]
    return [slice(start, stop) for start, stop in itertools.pairwise(ends)]
