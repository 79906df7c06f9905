"""A sample of a block's impostor distances, taken from its estimates."""

import numpy as np

from ...arrays import Floats, Ints
from ..distances.device import Array, Device
from ..distances.distance_block import DistanceBlock
from .weighted_distances import WeightedDistances, thin

_RESOLUTION = 1000
_SAMPLED_PAIRS = 2 * 10**6  # The fewest that a match is sampled down to.
_WIDEST_STRIDE = 32
_NEAR_SHARE = 0.02  # Twice the largest false accept rate that is reported.
_AUDITED = 24


def sample(block: DistanceBlock, probes: Ints, pairs_in_match: int) -> WeightedDistances:
    """Return a sorted, weighted sample of these probes' impostor distances."""
    device = block.device
    values = block.impostors if len(probes) == block.size else block.impostors[device.send(probes)]
    values = values.ravel()
    stride = min(pairs_in_match // _SAMPLED_PAIRS, _WIDEST_STRIDE, len(values))
    if stride > 1:
        place, weight = _stratified(device, values, stride, int(block.probe_rows[probes[0]]))
    else:
        place, weight = device.flatnonzero(values < np.inf), None
    kept, kept_weight = thin(values[place], weight, _RESOLUTION, device)
    probe, walk = np.divmod(device.fetch(place[kept]), len(block.gallery_rows))
    distance = device.fetch(values[place[kept]]).astype(np.float64) * block.estimates.unit
    return WeightedDistances(distance, kept_weight, probes[probe], walk)


def _stratified(device: Device, values: Array, stride: int, seed: int) -> tuple[Array, Array]:
    """Take all the near pairs, on which low error rates rest, and one in `stride` of the rest."""
    starts = np.arange(0, len(values) - stride + 1, stride)
    starts += np.random.default_rng(abs(seed)).integers(stride, size=len(starts))
    drawn = device.send(starts)
    distances = values[drawn]
    cut = device.kth_smallest(distances, int(_NEAR_SHARE * len(drawn)))
    near, far = device.flatnonzero(values < cut), drawn[(distances >= cut) & (distances < np.inf)]
    far_weight = (int(device.count(values < np.inf)) - len(near)) / max(len(far), 1)
    return device.join(near, far), device.send(np.repeat([1.0, far_weight], [len(near), len(far)]))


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
