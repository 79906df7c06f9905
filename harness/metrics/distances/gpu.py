"""Distances on a GPU: the float products, with the same error bounds, and the counting."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ...arrays import Floats, Ints
from .device import Device
from .distance import Distance, spans
from .float_products import DistanceEstimates, FloatProduct, Result

_TILE_VALUES = 2**25
_PIECE = 256  # Rows that are sent at once.


class TorchDevice(Device):
    """A device of torch's, such as "cuda"."""

    values_at_once = _TILE_VALUES

    def __init__(self, name: str) -> None:
        self._device = torch.device(name)
        self._pinned = self._device.type == "cuda"

    def empty(self, shape: tuple[int, ...], dtype: type[np.floating[Any]]) -> Tensor:
        return torch.empty(shape, dtype=getattr(torch, dtype.__name__), device=self._device)

    def send(self, array: NDArray[Any]) -> Tensor:
        tensor = torch.from_numpy(np.require(array, requirements=["C", "W"]))
        return (tensor.pin_memory() if self._pinned else tensor).to(self._device, non_blocking=True)

    def fetch(self, array: Tensor) -> NDArray[Any]:
        return array.cpu().numpy()

    def flatnonzero(self, mask: Tensor) -> Tensor:
        return mask.ravel().nonzero()[:, 0]

    def count(self, mask: Tensor, axis: int | None = None) -> NDArray[Any]:
        return self.fetch(mask.count_nonzero(axis))

    def join(self, first: Tensor, second: Tensor) -> Tensor:
        return torch.cat([first, second])

    def argsort(self, values: Tensor) -> Tensor:
        return values.argsort(stable=True)  # So that each run keeps the same one of tied pairs.

    def searchsorted(self, ordered: Tensor, values: Tensor) -> Tensor:
        return torch.searchsorted(ordered, values)

    def kth_smallest(self, values: Tensor, rank: int) -> Tensor:
        return values.sort().values[rank]

    def smallest(self, values: Tensor, count: int) -> Ints:
        return self.fetch(values.topk(count, largest=False, sorted=False).indices)

    def sorted_up_to(self, values: Tensor, last: NDArray[Any]) -> Tensor:
        return values.sort(dim=1).values


class GpuProduct(FloatProduct):
    """Products on a GPU. If it fails, or models have filled its memory, the CPU takes over."""

    device: TorchDevice
    tile_probes = 1024

    def __init__(
        self, distance: Distance, gallery: Ints, dtype: type[np.floating[Any]], device: str
    ) -> None:
        super().__init__(distance, gallery, dtype)
        self.device, self._type = TorchDevice(device), getattr(torch, dtype.__name__)
        self._on_cpu: FloatProduct | None = None

    @property
    def tile_walks(self) -> int:
        """As many as keep a tile, and its distances from a piece, within `_TILE_VALUES`."""
        return -(-_TILE_VALUES // max(self.distance.size, self.distance.parts * _PIECE))

    def apply(self, work: Callable[[DistanceEstimates], Result], probes: Ints) -> Result | None:
        if self._on_cpu is None:
            try:
                return super().apply(work, probes)
            except RuntimeError:  # The allocator, cuBLAS and the driver each raise a subclass.
                self._on_cpu = FloatProduct(self.distance, self.gallery, self.dtype)
        return self._on_cpu.apply(work, probes)

    def centred(self, rows: Ints) -> Iterator[tuple[slice, Tensor, Tensor]]:
        centre = self.device.send(self._centre)
        for span in spans(len(rows), _PIECE):
            points, extra = self.distance.points(rows[span])
            moved = (self.device.send(points) - centre) * self._scale
            yield span, moved.to(self._type), self.device.send(extra * self._scale**2)

    def _empty(self, *shape: int) -> Tensor:
        return self.device.empty(shape, self.dtype)

    def _squared_lengths(self, points: Tensor) -> Tensor:
        return points.square().sum(dim=-1)

    def _tile(self, probes: Tensor, walks: Tensor) -> tuple[Tensor, Floats]:
        squares = probes.bmm(walks.mT).abs_()
        least = squares.amin(dim=2)
        total = squares.sqrt_().sum(dim=0)
        del squares  # Before the wait, so that other threads' tiles reuse its memory.
        return total, self.device.fetch(least)
