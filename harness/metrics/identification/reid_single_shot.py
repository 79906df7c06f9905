"""One query's CMC when each subject has one gallery item, drawn at random: the exact mean."""

from functools import lru_cache

import numpy as np
from scipy.special import roots_sh_legendre

from ...arrays import Floats, Ints
from ...compiled import compiled


def expected_cmc(true: Floats, others: Floats, subjects: Ints, max_rank: int) -> Floats:
    """Return the CMC, from the distances to the `true` matches and to `others` of some `subjects`.

    Once the true item is drawn, each other subject is nearer by its own independent chance.
    """
    levels, copies = np.unique(true, return_counts=True)
    sizes = np.maximum(np.bincount(subjects), 1)
    near = others <= levels[-1]

    def shares(first_level: Ints) -> Floats:
        cells = first_level * len(sizes) + subjects[near]
        counts = np.bincount(cells, minlength=(len(levels) + 1) * len(sizes))
        return np.asarray(counts.reshape(len(levels) + 1, -1)[:-1].cumsum(axis=0) / sizes)

    ahead = shares(np.searchsorted(levels, others[near], "right"))
    tied = shares(np.searchsorted(levels, others[near], "left")) - ahead
    # A tie is settled by the true item's place in a random order, from 0 to 1. The answer is a
    # polynomial in that place, which Gauss's rule integrates exactly.
    places, weights = _gauss_rule(int(np.count_nonzero(tied, axis=1).max()) // 2 + 1)
    chances = np.zeros(max_rank)
    _add_ranks(ahead, tied, copies / len(true), places, weights, chances)
    return chances.cumsum().clip(0, 1)


@lru_cache(maxsize=64)
def _gauss_rule(points: int) -> tuple[Floats, Floats]:
    places, weights = roots_sh_legendre(points)
    return places, weights


@compiled
def _add_ranks(
    ahead: Floats, tied: Floats, shares: Floats, places: Floats, weights: Floats, total: Floats
) -> None:
    """Add the chance that just 0, 1, 2, ... subjects come ahead. `ahead` is [levels, subjects]."""
    for level in range(len(shares)):
        for point in range(len(places)):
            chances = np.zeros(len(total))
            chances[0] = shares[level] * weights[point]
            for subject in range(ahead.shape[1]):
                beats = ahead[level, subject] + places[point] * tied[level, subject]
                if beats > 0:
                    for rank in range(len(total) - 1, 0, -1):
                        chances[rank] = chances[rank] * (1 - beats) + chances[rank - 1] * beats
                    chances[0] *= 1 - beats
            total += chances
