"""The float products on a GPU, in a few large steps, with the same error bounds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ...arrays import Floats, Ints
from .distance import Distance, spans
from .float_products import DistanceEstimates, FloatProduct

_TILE_VALUES = 2**25
_PIECE = 256  # Rows that are sent at once.


class GpuProduct(FloatProduct):
    """Products on a GPU. If models have filled its memory, the CPU is used instead."""

    def __init__(
        self, distance: Distance, gallery: Ints, dtype: type[np.floating[Any]], device: str
    ) -> None:
        super().__init__(distance, gallery, dtype)
        self._device, self._type = torch.device(device), getattr(torch, dtype.__name__)
        self._pinned = self._device.type == "cuda"
        self._on_cpu: FloatProduct | None = None

    @property
    def tile_walks(self) -> int:
        """As many as keep a tile, and its distances from a piece, within `_TILE_VALUES`."""
        return -(-_TILE_VALUES // max(self.distance.size, self.distance.parts * _PIECE))

    def estimate(self, probes: Ints) -> DistanceEstimates | None:
        if self._on_cpu is None:
            try:
                return super().estimate(probes)
            except (
                RuntimeError
            ):  # The allocator, cuBLAS and the driver each raise their own subclass.
                self._on_cpu = FloatProduct(self.distance, self.gallery, self.dtype)
        return self._on_cpu.estimate(probes)

    def centred(self, rows: Ints) -> Iterator[tuple[slice, Tensor, Tensor]]:
        centre = self._to_device(self._centre)
        for span in spans(len(rows), _PIECE):
            points, extra = self.distance.points(rows[span])
            moved = (self._to_device(points) - centre) * self._scale
            yield span, moved.to(self._type), self._to_device(extra * self._scale**2)

    def _empty(self, *shape: int) -> Tensor:
        return torch.empty(shape, dtype=self._type, device=self._device)

    def _squared_lengths(self, points: Tensor) -> Tensor:
        return points.square().sum(dim=-1)

    def _tile(self, probes: Tensor, walks: Tensor) -> tuple[Tensor, Floats]:
        squares = probes.bmm(walks.mT).abs_()
        least = squares.amin(dim=2)
        total = squares.sqrt_().sum(dim=0)
        del squares  # Before the wait, so that other threads' tiles reuse its memory.
        return total, self._as_array(least)

    def _to_device(self, array: Floats) -> Tensor:
        tensor = torch.from_numpy(array)
        return (tensor.pin_memory() if self._pinned else tensor).to(self._device, non_blocking=True)

    def _as_array(self, values: Tensor) -> Floats:
        fetched = torch.empty(values.shape, dtype=values.dtype, pin_memory=self._pinned)
        return fetched.copy_(values).numpy()
