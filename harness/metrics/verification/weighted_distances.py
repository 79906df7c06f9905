"""Weighted distances. A few thousand of them can stand for billions."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...arrays import Bools, Floats, Ints
from ..distances.device import CPU, Array, Device


@dataclass(frozen=True)
class WeightedDistances:
    """Distances that each stand for `weight` comparisons.

    `left` and `right` say what was compared: two subjects, or a probe and a walk in a block.
    """

    distance: Floats
    weight: Floats
    left: Ints
    right: Ints

    def __len__(self) -> int:
        return len(self.distance)

    def __getitem__(self, chosen: Ints | Bools) -> "WeightedDistances":
        return WeightedDistances(*(column[chosen] for column in vars(self).values()))

    @classmethod
    def join(cls, pieces: Iterable["WeightedDistances"]) -> "WeightedDistances":
        """Return the pieces end to end."""
        none = cls(np.empty(0), np.empty(0), np.empty(0, np.int32), np.empty(0, np.int32))
        columns = zip(*(vars(piece).values() for piece in (none, *pieces)), strict=True)
        return cls(*(np.concatenate(column) for column in columns))

    def thinned(self, resolution: int) -> "WeightedDistances":
        """Return `thin` of these scores, sorted."""
        kept, weight = thin(self.distance, self.weight, resolution)
        return WeightedDistances(self.distance[kept], weight, self.left[kept], self.right[kept])


def thin(
    distance: Array, weight: Array | None, resolution: int, device: Device = CPU
) -> tuple[Array, Floats]:
    """Replace each run of sorted distances by its middle one. Return their indices and weights.

    A run weighs 1 / `resolution` of all the weight below it. So the count below any threshold moves
    by at most half that share, at any scale of distance. The smallest distances are all kept.
    Without `weight`, each weighs 1. The indices stay on the device.
    """
    order = device.argsort(distance)
    if not len(distance):
        return order, np.empty(0)
    if weight is None:
        middles, weights = _unweighted_runs(len(distance), resolution)
    else:
        middles, weights = _runs(weight[order].cumsum(0), resolution, device)
    return order[device.send(middles)], weights.copy()


@lru_cache(maxsize=32)
def _unweighted_runs(count: int, resolution: int) -> tuple[Ints, Floats]:
    return _runs(np.arange(1.0, count + 1), resolution, CPU)


def _runs(below: Array, resolution: int, device: Device) -> tuple[Ints, Floats]:
    """Return each run's middle and weight, from the running total of the sorted weights."""
    total = float(below[-1])
    runs = np.log(max(total / resolution, 1)) / np.log1p(1 / resolution)
    growing = np.floor(resolution * (1 + 1 / resolution) ** np.arange(int(runs) + 2))
    edges = np.minimum(np.append(np.arange(resolution), growing), total)
    middles = device.fetch(device.searchsorted(below, device.send((edges[:-1] + edges[1:]) / 2)))
    starts = np.flatnonzero(np.diff(middles, prepend=-1))
    return middles[starts], np.add.reduceat(np.diff(edges), starts)
