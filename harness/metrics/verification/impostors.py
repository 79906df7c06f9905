"""A sample of a block's impostor distances, taken from its estimates."""

import numpy as np

from ...arrays import Floats, Ints
from ..distances.distance_block import DistanceBlock
from .weighted_distances import WeightedDistances, thin

_RESOLUTION = 1000
_SAMPLED_PAIRS = 2 * 10**6  # The fewest that a match is sampled down to.
_WIDEST_STRIDE = 32
_NEAR_SHARE = 0.02  # Twice the largest false accept rate that is reported.
_AUDITED = 24


def sample(block: DistanceBlock, probes: Ints, pairs_in_match: int) -> WeightedDistances:
    """Return a sorted, weighted sample of these probes' impostor distances."""
    values = (block.impostors if len(probes) == block.size else block.impostors[probes]).ravel()
    stride = min(pairs_in_match // _SAMPLED_PAIRS, _WIDEST_STRIDE, len(values))
    if stride > 1:
        place, weight = _stratified(values, stride, int(block.probe_rows[probes[0]]))
    else:
        place = np.flatnonzero(values < np.inf)
        weight = np.ones(len(place))
    kept, weight = thin(values[place], weight, _RESOLUTION)
    probe, walk = np.divmod(place[kept], len(block.gallery_rows))
    distance = values[place[kept]].astype(np.float64) * block.estimates.unit
    return WeightedDistances(distance, weight, probes[probe], walk)


def _stratified(values: Floats, stride: int, seed: int) -> tuple[Ints, Floats]:
    """Take all the near pairs, on which low error rates rest, and one in `stride` of the rest."""
    drawn = np.arange(0, len(values) - stride + 1, stride)
    drawn += np.random.default_rng(abs(seed)).integers(stride, size=len(drawn))
    distances = values[drawn]
    rank = int(_NEAR_SHARE * len(drawn))
    cut = np.partition(distances, rank)[rank]
    near, far = np.flatnonzero(values < cut), drawn[(distances >= cut) & (distances < np.inf)]
    far_weight = (np.count_nonzero(values < np.inf) - len(near)) / max(len(far), 1)
    return np.append(near, far), np.repeat([1.0, far_weight], [len(near), len(far)])


def trustworthy(block: DistanceBlock, scores: WeightedDistances, pairs_in_match: int) -> bool:
    """Tell whether the estimates are precise enough, by measuring a few and comparing ranks.

    The proven bounds are for the worst case, some fifty times the errors that occur.
    """
    if not len(scores):
        return True
    audited = scores[_worth_auditing(scores.distance)]
    below = np.append(0, np.cumsum(scores.weight))

    def rank(distance: Floats) -> Floats:
        first, last = (np.searchsorted(scores.distance, distance, s) for s in ("left", "right"))
        return np.asarray((below[first] + below[last]) / 2)

    before, after = rank(audited.distance), rank(block.measure(audited.left, audited.right))
    # A score that only steps past its own estimate has not moved. Among the very nearest, a move
    # of a few places is a large ratio but a small error.
    moves = np.maximum(np.abs(after - before) - audited.weight / 2, 0) / (before + 100)
    # Moves up and down cancel, the better the more pairs there are. These limits keep what
    # remains near 0.5% of a false accept rate of 1e-4.
    return bool(np.sqrt(np.mean(moves**2)) <= min(0.07, pairs_in_match / 2e8))


def _worth_auditing(distances: Floats) -> Ints:
    """Choose evenly among sorted scores, and from their largest ties, which rounding may split."""
    even = np.linspace(0, len(distances) - 1, _AUDITED).astype(np.int64)
    starts = np.flatnonzero(np.diff(distances, prepend=-1))
    sizes = np.diff(starts, append=len(distances))
    ties = np.flatnonzero(sizes > 2)
    return np.union1d(even, starts[ties[np.argsort(-sizes[ties])[:_AUDITED]]])
