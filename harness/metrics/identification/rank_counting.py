"""Exact ranks, by counting nearer impostors. Only pairs that bounds can't order are measured."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ...arrays import Bools, Floats, Ints
from ..distances.distance import spans
from ..distances.distance_block import BoundedPairs, DistanceBlock, places
from .cmc_map import Ties

_WORTH_GATHERING = 0.04  # Below this share of a block, picking values out beats sorting them all.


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
    walk = block.impostors.argmin(axis=1)
    if present is not None:
        if not present.any():
            return np.full(block.size, np.inf)
        again, staying = np.flatnonzero(~present[walk]), np.flatnonzero(present)
        walk[again] = staying[block.impostors[again].take(staying, axis=1).argmin(axis=1)]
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
    ahead = block.impostors[probe] < (best_low[probe, None] / block.estimates.unit).astype(
        block.impostors.dtype
    )
    probe = probe[np.count_nonzero(ahead, axis=1) >= max_rank]
    if len(probe):
        walk = np.argpartition(block.impostors[probe], max_rank - 1, axis=1)[:, :max_rank]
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
    ahead = _count_below(ordered, true.probe, least)
    unsure = np.flatnonzero(ordered[true.probe, ahead] <= greatest)
    tied = np.zeros_like(ahead)
    for span in spans(len(unsure), block.size):
        match = unsure[span]
        owner, walk = _between(block.impostors, true.probe[match], least[match], greatest[match])
        nearer, tied[match] = _count_nearer(block, match, owner, walk)
        ahead[match] += nearer
    return Ties.of_matches(true.probe, ahead, tied)


def crowding(block: DistanceBlock) -> float:
    """Return the share of a block's pairs that `all_matches` might have to measure."""
    least, greatest, ordered = _windows(block)
    first, last = (_count_below(ordered, block.true.probe, end) for end in (least, greatest))
    return float((last - first).sum() / block.impostors.size)


def _windows(block: DistanceBlock) -> tuple[Floats, Floats, Floats]:
    """Return the estimates that may tie with each true match, and the sorted impostors."""
    true, slack = block.true, block.estimates.gallery_slack
    least, greatest = block.window(true.probe, true.low, true.high)
    if slack is not None:
        least, greatest = least - slack.max(), greatest + slack.max()
    last = -block.least(true.probe, -greatest).astype(greatest.dtype)
    return least, greatest, _sorted_up_to(block.impostors, last)


def _between(values: Floats, row: Ints, least: Floats, greatest: Floats) -> tuple[Ints, Ints]:
    """Return (range, column) for each value that lies in a range of its row. Rows are ascending."""
    starts = np.flatnonzero(np.diff(row, prepend=-1)).tolist()
    owners, columns = [], []
    # A row is read once for all its ranges, which seldom reach far into it.
    for start, stop in pairwise([*starts, len(row)]):
        low, high, own = least[start:stop, None], greatest[start:stop, None], values[row[start]]
        near = np.flatnonzero(own <= high.max())
        own = own[near]
        owner, place = places((own >= low) & (own <= high))
        owners.append(start + owner)
        columns.append(near[place])
    return np.concatenate(owners), np.concatenate(columns)


def _sorted_up_to(impostors: Floats, last: Floats) -> Floats:
    """Sort each row's values up to its `last`, and follow them with at least one that is greater.

    NumPy sorts bare values with vector instructions, faster than it could count them.
    """
    near = impostors <= last[:, None]
    if np.count_nonzero(near) < _WORTH_GATHERING * near.size:
        flat = np.flatnonzero(near)
        sizes = np.diff(np.searchsorted(flat, np.arange(len(near) + 1) * near.shape[1]))
        rows = np.full((len(near), sizes.max() + 1), np.inf, impostors.dtype)
        rows[np.arange(rows.shape[1]) < sizes[:, None]] = impostors.take(flat)
    else:
        # Equal values sort quickly. A true match's own place is always one of them.
        rows = np.minimum(impostors, np.nextafter(last, np.inf)[:, None])
    rows.sort(axis=1)
    return rows


def _count_below(ordered: Floats, row: Ints, limit: Floats) -> Ints:
    """Search sorted rows, each of which ends above its limits, all at once."""
    count, last = np.zeros(len(row), np.int64), ordered.shape[1] - 1
    for power in reversed(range(last.bit_length())):
        step = 1 << power
        count += step * (ordered[row, np.minimum(count + step - 1, last)] < limit)
    return count


def _count_nearer(block: DistanceBlock, match: Ints, owner: Ints, walk: Ints) -> tuple[Ints, Ints]:
    """Count the listed walks that are nearer than, and tied with, the true `match[owner]`."""
    true, rival = block.true, match[owner]
    pairs = block.pairs(true.probe[rival], walk)
    for level in range(len(block.refiners) + 1):
        close = (pairs.low <= true.high[rival]) & (pairs.high >= true.low[rival])
        if level < len(block.refiners):
            block.refine(pairs, close, level)
            block.refine(true, np.bincount(rival[close], minlength=len(true.probe)) > 0, level)
    nearer = np.bincount(owner[pairs.high < true.low[rival]], minlength=len(match))
    return nearer, np.bincount(owner[close], minlength=len(match))
