"""What a probe earns from the places of its true matches, when ties are broken at random."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints


@dataclass(frozen=True)
class Ties:
    """Groups of true matches that share a place, ordered by probe and then from the nearest.

    A group of `true` matches has `ahead` impostors nearer than it, and `tied` level with it.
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
        tied, true = ties.tied[last[i]], ties.true[last[i]]
        draw = np.arange(tied + 1)
        hit = true / (tied + true - draw)
        chance = hit * np.cumprod(np.append(1, 1 - hit[:-1]))
        penalties[probe[i]] = total[probe[i]] * (chance / (worst_rank[i] - draw)).sum()
    return penalties


def _true_counts(ties: Ties, probes: int) -> tuple[Ints, Ints]:
    """Return the number of true matches before each group, and that of each probe in all."""
    total = np.bincount(ties.probe, ties.true, probes).astype(np.int64)
    earlier = np.cumsum(ties.true) - ties.true - (np.cumsum(total) - total)[ties.probe]
    return earlier, total
