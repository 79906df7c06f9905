"""CMC, average precision and INP, from the ranks of true matches.

Walks at the same distance are tied. Each score is the mean over all orders of the tied walks.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ...arrays import Bools, Floats, Ints


class Ties(NamedTuple):
    """Groups of true matches that share a rank, ordered by probe and then from the nearest.

    A group of `true` matches has `ahead` impostors that are nearer, and `tied` impostors at the
    same distance.
    """

    probe: Ints
    ahead: Ints
    tied: Ints
    true: Ints

    @classmethod
    def of_matches(cls, probe: Ints, ahead: Ints, tied: Ints) -> "Ties":
        """Group single matches: with the same counts, no impostor tells them apart."""
        keys = np.stack([probe, ahead, tied])[:, np.lexsort((tied, ahead, probe))]
        starts = np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))
        probe, ahead, tied = keys[:, starts]
        return cls(probe, ahead, tied, np.diff(starts, append=keys.shape[1]))

    @classmethod
    def join(cls, blocks: Sequence["Ties"], sizes: Sequence[int]) -> "Ties":
        """Join the groups of consecutive blocks, which have `sizes` probes."""
        starts = np.cumsum(sizes) - sizes
        moved = [b._replace(probe=b.probe + start) for b, start in zip(blocks, starts, strict=True)]
        return cls(*map(np.concatenate, zip(*moved, strict=True)))

    def of_probes(self, mask: Bools) -> "Ties":
        """Return the groups of some probes, which are numbered again from 0."""
        probe, *counts = (column[mask[self.probe]] for column in self)
        return Ties((np.cumsum(mask) - 1)[probe], *counts)


def cmc(ties: Ties, probes: int, max_rank: int) -> Floats:
    """Return [probes, max_rank]: the chance of a true match at each rank or before it."""
    first = np.flatnonzero(np.diff(ties.probe, prepend=-1))
    ahead, tied, true = (column[first, None] for column in (ties.ahead, ties.tied, ties.true))
    # The tied walks are drawn one by one, until a true match comes up.
    draw = np.arange(max_rank) - ahead
    hit = np.where((draw >= 0) & (draw <= tied), true / np.maximum(tied + true - draw, 1), 0.0)
    missed = np.ones_like(hit)
    missed[:, 1:] = np.cumprod(1 - hit[:, :-1], axis=1)
    curves = np.zeros((probes, max_rank))
    curves[ties.probe[first]] = np.where(draw >= tied, 1.0, np.cumsum(hit * missed, axis=1))
    return curves


def average_precision(ties: Ties, probes: int) -> Floats:
    """Return each probe's expected mean of the precision at its true matches."""
    earlier, total = _true_counts(ties, probes)
    size = ties.tied + ties.true
    group = np.repeat(np.arange(len(size)), size)
    place = np.arange(len(group)) - (np.cumsum(size) - size)[group]
    # Given a true match at a place, each place before it holds one of the others by this chance.
    others = ((ties.true - 1) / np.maximum(size - 1, 1))[group]
    precision = (earlier[group] + 1 + place * others) / ((ties.ahead + earlier)[group] + place + 1)
    sums = np.bincount(ties.probe[group], precision * (ties.true / size)[group], probes)
    return sums / np.maximum(total, 1)


def inverse_negative_penalty(ties: Ties, probes: int) -> Floats:
    """Return each probe's expected number of true matches over the rank of the last."""
    total = _true_counts(ties, probes)[1]
    penalties = np.zeros(probes)
    last = np.flatnonzero(np.diff(ties.probe, append=probes))
    probe = ties.probe[last]
    worst_rank = ties.ahead[last] + ties.tied[last] + total[probe]
    penalties[probe] = total[probe] / worst_rank
    for i in np.flatnonzero(ties.tied[last]):
        # The tied walks are drawn from the back, until a true match comes up.
        chance = _first_hit(ties.tied[last[i]], ties.true[last[i]])
        draw = np.arange(len(chance))
        penalties[probe[i]] = total[probe[i]] * (chance / (worst_rank[i] - draw)).sum()
    return penalties


def expected_at_first_match(
    ties: Ties, probes: int, function: Callable[[Floats], ArrayLike]
) -> Floats:
    """Return the mean of `function` over the ranks that each probe's first true match can have.

    That rank is infinite for a probe with no true match.
    """
    first = np.flatnonzero(np.diff(ties.probe, prepend=-1))
    probe, ahead, tied, true = (column[first] for column in ties)
    ranks = np.full(probes, np.inf)
    ranks[probe] = ahead + 1
    values = np.array(np.broadcast_to(np.asarray(function(ranks), float), ranks.shape))
    # A collapsed model ties all its probes alike, so each distinct tie is worked out once.
    known: dict[tuple[int, int, int], float] = {}
    for i in np.flatnonzero(tied):
        if (key := (ahead[i], tied[i], true[i])) not in known:
            possible = ahead[i] + 1.0 + np.arange(tied[i] + 1)
            known[key] = float(
                (_first_hit(tied[i], true[i]) * np.asarray(function(possible))).sum()
            )
        values[probe[i]] = known[key]
    return values


def match_ranks(ties: Ties, probes: int) -> list[Floats]:
    """Return the expected rank of each true match of each probe, from the nearest on."""
    earlier, total = _true_counts(ties, probes)
    group = np.repeat(np.arange(len(ties.true)), ties.true)
    nth = np.arange(len(group)) - (np.cumsum(ties.true) - ties.true)[group] + 1
    # On average, the true matches of a tie are evenly spaced in it.
    step = (ties.tied + ties.true + 1) / (ties.true + 1)
    return np.split((ties.ahead + earlier)[group] + nth * step[group], np.cumsum(total)[:-1])


def _first_hit(tied: int, true: int) -> Floats:
    """Return the chance that 0, 1, 2, ... of the `tied` impostors come before any true match."""
    hit = true / (tied + true - np.arange(tied + 1))
    return hit * np.cumprod(np.append(1, 1 - hit[:-1]))


def _true_counts(ties: Ties, probes: int) -> tuple[Ints, Ints]:
    """Return the number of true matches before each group, and that of each probe in all."""
    total = np.bincount(ties.probe, ties.true, probes).astype(np.int64)
    earlier = np.cumsum(ties.true) - ties.true - (np.cumsum(total) - total)[ties.probe]
    return earlier, total
