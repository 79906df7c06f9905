"""Exact ranks, by counting nearer impostors. Only pairs that bounds can't order are measured."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Bools, Floats, Ints
from ..distances.device import Array
from ..distances.distance import spans
from ..distances.distance_block import BoundedPairs, DistanceBlock
from .cmc_map import Ties

_PAIRS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Shortlist:
    """The true matches, and all the impostors that might change an answer."""

    pairs: BoundedPairs
    true: Bools
    ceiling: Floats  # Each probe has a walk at least this near.
    ranked: Bools  # The probes whose first true match may be within the ranks asked for.


def shortlist(block: DistanceBlock, max_rank: int, present: Bools | None) -> Shortlist:
    """List the pairs that decide the first `max_rank` ranks, and the nearest `present` walk."""
    best_low = block.least(block.true.probe, block.true.low)
    best_high = block.least(block.true.probe, block.true.high)
    ceiling = _nearest_impostor(block, present)
    ranked = np.isfinite(best_high) & ~_outranked(block, best_low, ceiling, max_rank)
    staying = slice(None) if present is None else present[block.true.walk]
    ceiling = np.minimum(ceiling, block.least(block.true.probe[staying], block.true.high[staying]))
    pairs = block.true + block.within(np.where(ranked, np.maximum(best_high, ceiling), ceiling))
    return Shortlist(pairs, np.arange(len(pairs.probe)) < len(block.true.probe), ceiling, ranked)


def _nearest_impostor(block: DistanceBlock, present: Bools | None) -> Floats:
    """Return an upper bound on the distance to each probe's nearest `present` impostor."""
    device = block.device
    walk = device.fetch(block.impostors.argmin(1))
    if present is not None:
        if not present.any():
            return np.full(block.size, np.inf)
        again = np.flatnonzero(~present[walk])
        absent = device.send(np.where(present, 0, np.inf).astype(block.dtype))
        walk[again] = device.fetch((block.impostors[device.send(again)] + absent).argmin(1))
        walk[~present[walk]] = present.argmax()  # These probes have no such impostor at all.
    leaders = block.pairs(np.arange(block.size), walk)
    if block.coarse:
        block.tighten(leaders)
    return leaders.high


def _outranked(block: DistanceBlock, best_low: Floats, leader: Floats, max_rank: int) -> Bools:
    """Find probes that surely have `max_rank` impostors ahead of every true match."""
    beaten = leader < best_low
    if max_rank <= 1:
        return beaten | (max_rank == 0)
    outranked = np.zeros(block.size, bool)
    probe = np.flatnonzero(beaten & np.isfinite(best_low))
    device, limit = block.device, (best_low[probe, None] / block.estimates.unit).astype(block.dtype)
    ahead = block.impostors[device.send(probe)] < device.send(limit)
    probe = probe[device.count(ahead, axis=1) >= max_rank]
    if len(probe):
        walk = device.smallest(block.impostors[device.send(probe)], max_rank)
        leaders = block.pairs(probe.repeat(max_rank), walk.ravel())
        block.refine(leaders, leaders.high >= best_low[leaders.probe], 0)
        outranked[probe] = leaders.high.reshape(-1, max_rank).max(axis=1) < best_low[probe]
    return outranked


def nearest(block: DistanceBlock, listed: Shortlist, present: Bools | None = None) -> Bools:
    """Mark the listed pairs that are, or tie for, their probe's nearest `present` walk."""
    pairs = listed.pairs
    leading = np.ones(len(pairs.walk), bool) if present is None else present[pairs.walk]
    leading &= pairs.low <= listed.ceiling[pairs.probe]
    for level in range(len(block.refiners) + 1):
        leading &= pairs.low <= block.least(pairs.probe[leading], pairs.high[leading])[pairs.probe]
        if level < len(block.refiners):
            contested = block.count(pairs.probe[leading]) > 1
            block.refine(pairs, leading & contested[pairs.probe], level)
    return leading


def first_matches(block: DistanceBlock, listed: Shortlist) -> Ties:
    """Rank the nearest true match of each probe in `listed.ranked`."""
    pairs, true = listed.pairs, listed.true
    for level in range(len(block.refiners) + 1):
        low = block.least(pairs.probe[true], pairs.low[true])[pairs.probe]
        high = block.least(pairs.probe[true], pairs.high[true])[pairs.probe]
        close = (pairs.low <= high) & (pairs.high >= low) & listed.ranked[pairs.probe]
        tied = block.count(pairs.probe[close & ~true])
        if level < len(block.refiners):
            block.refine(pairs, close & (tied > 0)[pairs.probe], level)
    ahead = block.count(pairs.probe[pairs.high < low])
    matches = block.count(pairs.probe[close & true])
    probe = np.flatnonzero(listed.ranked)
    return Ties(probe, ahead[probe], tied[probe], matches[probe])


def all_matches(block: DistanceBlock) -> Ties:
    """Rank every true match."""
    true = block.true
    block.tighten(true)
    least, greatest, ordered = _windows(block)
    ahead = _count_below(block, ordered, least)
    unsure = np.flatnonzero(block.device.take(ordered, true.probe, ahead) <= greatest)
    tied = np.zeros_like(ahead)
    # The step is small enough for memory even if every walk ties with every match.
    for span in spans(len(unsure), max(block.size, _PAIRS_AT_ONCE // len(block.gallery_rows))):
        match = unsure[span]
        owner, walk = _between(block, true.probe[match], least[match], greatest[match])
        nearer, tied[match] = _count_nearer(block, match, owner, walk)
        ahead[match] += nearer
    return Ties.of_matches(true.probe, ahead, tied)


def crowding(block: DistanceBlock) -> float:
    """Return the share of a block's pairs that `all_matches` might have to measure."""
    least, greatest, ordered = _windows(block)
    first, last = (_count_below(block, ordered, end) for end in (least, greatest))
    return float((last - first).sum() / (block.size * len(block.gallery_rows)))


def _windows(block: DistanceBlock) -> tuple[Floats, Floats, Array]:
    """Return the estimates that may tie with each true match, and the sorted impostors."""
    true, slack = block.true, block.estimates.gallery_slack
    least, greatest = block.window(true.probe, true.low, true.high)
    if slack is not None:
        least, greatest = least - slack.max(), greatest + slack.max()
    last = -block.least(true.probe, -greatest).astype(greatest.dtype)
    # A true match's own place holds infinity, which is above them all.
    return least, greatest, block.device.sorted_up_to(block.impostors, last)


def _between(
    block: DistanceBlock, probe: Ints, least: Floats, greatest: Floats
) -> tuple[Ints, Ints]:
    """Return (range, walk) for each impostor whose estimate lies in a range of its probe."""
    device, owners, walks = block.device, [], []
    rows, low, high = map(device.send, (probe, least[:, None], greatest[:, None]))
    for span in spans(len(probe), max(1, device.values_at_once // len(block.gallery_rows))):
        values = block.impostors[rows[span]]
        inside = values >= low[span]
        inside &= values <= high[span]
        owner, walk = device.places(inside)
        owners.append(span.start + owner)
        walks.append(walk)
    return np.concatenate(owners), np.concatenate(walks)


def _count_below(block: DistanceBlock, ordered: Array, limit: Floats) -> Ints:
    """Count the values under each true match's limit, in sorted rows that end above the limits."""
    rows, limits = map(block.device.send, (block.true.probe, limit))
    count, last = 0 * rows, ordered.shape[1] - 1
    for power in reversed(range(last.bit_length())):
        step = 1 << power
        count += step * (ordered[rows, (count + (step - 1)).clip(max=last)] < limits)
    return block.device.fetch(count)


def _count_nearer(block: DistanceBlock, match: Ints, owner: Ints, walk: Ints) -> tuple[Ints, Ints]:
    """Count the listed walks that are nearer than, and tied with, the true `match[owner]`."""
    true, rival = block.true, match[owner]
    pairs = block.pairs(true.probe[rival], walk)

    def find_close() -> Bools:
        return (pairs.low <= true.high[rival]) & (pairs.high >= true.low[rival])

    for level in range(len(block.refiners)):
        # The true matches go first, since that decides about half of their rivals.
        block.refine(true, np.bincount(rival[find_close()], minlength=len(true.probe)) > 0, level)
        block.refine(pairs, find_close(), level)
    close = find_close()
    nearer = np.bincount(owner[pairs.high < true.low[rival]], minlength=len(match))
    return nearer, np.bincount(owner[close], minlength=len(match))
