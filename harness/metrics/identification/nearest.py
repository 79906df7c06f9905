"""Each probe's nearest gallery walks, in their exact order, found without any label."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...arrays import Bools, Floats, Ints
from ...errors import GaitbenchError
from ..distances.backends import DistanceBackend, in_parallel
from ..distances.device import CPU
from ..distances.distance import Distance, spans
from ..distances.distance_block import BoundedPairs, DistanceBlock

_BLOCK_PROBES = 256
_BLOCK_VALUES = 2**23
_BYTES_A_PAIR = 48  # More than a match takes, since a collapsed model has every pair listed.


class Nearest(NamedTuple):
    """One probe's nearest gallery walks in order, and how many walks are nearer than each.

    It holds the number asked for, and all that tie with the last. Ties are in the gallery's order.
    """

    walks: list[int]
    ahead: list[int]


def nearest(distance: Distance, probes: Ints, gallery: Ints, count: int) -> Iterator[Nearest]:
    """Yield the `count` nearest of some rows for each probe."""
    count = min(count, len(gallery))
    backend = DistanceBackend(distance, gallery, len(probes), None, fine=True)

    def find(span: slice) -> list[Nearest]:
        pairs = backend.apply(lambda block: _candidates(block, count), probes[span])
        return _listed(pairs.probe, pairs.walk, pairs.low, count)

    widest = max(len(gallery), distance.size)
    size = int(np.clip(_BLOCK_VALUES // widest, 1, _BLOCK_PROBES))
    for found in in_parallel(find, spans(len(probes), size), size * widest * _BYTES_A_PAIR):
        yield from found


def nearest_given(distances: Floats, count: int) -> Iterator[Nearest]:
    """Yield the `count` nearest columns of each row of a given `[probes, gallery]` matrix."""
    count = min(count, distances.shape[1])
    for span in spans(len(distances), _BLOCK_PROBES):
        values = distances[span]
        if not np.isfinite(values).all():
            raise GaitbenchError("A distance is a NaN or an infinity. Give finite distances.")
        reach = np.partition(values, count - 1, axis=1)[:, count - 1]
        probe, walk = CPU.places(values <= reach[:, None])
        yield from _listed(probe, walk, values[probe, walk], count)


def _candidates(block: DistanceBlock, count: int) -> BoundedPairs:
    """Return all pairs that may be among the nearest, with bounds that are apart or exact."""
    leading = block.device.smallest(block.impostors, count)
    leaders = block.pairs(np.arange(block.size).repeat(count), leading.ravel())
    pairs = block.within(leaders.high.reshape(-1, count).max(axis=1))
    for level in range(len(block.refiners)):
        block.refine(pairs, _overlapping(pairs), level)
    return pairs


def _overlapping(pairs: BoundedPairs) -> Bools:
    order = np.lexsort((pairs.low, pairs.probe))
    probe, low = pairs.probe[order], pairs.low[order]
    reach = pd.Series(pairs.high[order]).groupby(probe).cummax().to_numpy()
    joined = (probe[1:] == probe[:-1]) & (low[1:] <= reach[:-1])
    overlapping = np.empty(len(order), bool)
    overlapping[order] = np.append(joined, False) | np.append(False, joined)
    return overlapping


def _listed(probe: Ints, walk: Ints, distances: Floats, count: int) -> list[Nearest]:
    order = np.lexsort((walk, distances, probe))
    probe, walk, distances = probe[order], walk[order], distances[order]
    first = np.append(True, probe[1:] != probe[:-1])
    further = first | np.append(True, distances[1:] != distances[:-1])
    at = np.arange(len(probe))
    ahead = np.maximum.accumulate(at * further) - np.maximum.accumulate(at * first)
    kept = ahead < count
    ends = np.bincount(probe[kept]).cumsum().tolist()
    walks, nearer = walk[kept].tolist(), ahead[kept].tolist()
    return [Nearest(walks[a:b], nearer[a:b]) for a, b in zip([0, *ends], ends, strict=False)]
