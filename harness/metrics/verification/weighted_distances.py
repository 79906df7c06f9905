"""Weighted distances. A few thousand of them can stand for billions."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats, Ints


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


def thin(distance: Floats, weight: Floats, resolution: int) -> tuple[Ints, Floats]:
    """Replace each run of sorted distances by its middle one. Return their indices and weights.

    A run weighs 1 / `resolution` of all the weight below it. So the count below any threshold moves
    by at most half that share, at any scale of distance. The smallest distances are all kept.
    """
    if not len(distance):
        return np.empty(0, np.int64), np.empty(0)
    order = np.argsort(distance)
    below = np.cumsum(weight[order])
    runs = np.log(max(below[-1] / resolution, 1)) / np.log1p(1 / resolution)
    growing = np.floor(resolution * (1 + 1 / resolution) ** np.arange(int(runs) + 2))
    edges = np.minimum(np.append(np.arange(resolution), growing), below[-1])
    middles = np.searchsorted(below, (edges[:-1] + edges[1:]) / 2)
    starts = np.flatnonzero(np.diff(middles, prepend=-1))
    return order[middles[starts]], np.add.reduceat(np.diff(edges), starts)
