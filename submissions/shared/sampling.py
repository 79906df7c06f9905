"""Identity-balanced batches, in which every example has others of its class to be compared with."""

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


class BalancedBatches:
    """Draws `each` examples from each of `classes` classes, or from all if there are fewer."""

    def __init__(self, targets: Indices, classes: int, each: int) -> None:
        order = np.argsort(targets, kind="stable")
        self._members = np.split(order, np.flatnonzero(np.diff(targets[order])) + 1)
        self._classes, self._each = min(classes, len(self._members)), each

    def draw(self, rng: np.random.Generator) -> Indices:
        """Return a batch's indices into `targets`, class by class."""
        chosen = rng.choice(len(self._members), self._classes, replace=False)
        return np.concatenate([sample_evenly(self._members[c], self._each, rng) for c in chosen])


def sample_evenly(pool: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Draw from a pool at random, repeating nothing until all of it has been drawn."""
    return np.resize(rng.permutation(pool), count)
