"""Class-balanced batches (P x K sampling), so that every example has a match in its batch."""

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


class BalancedBatches:
    """Draws `each` examples from each of `classes` classes.

    If there are fewer, it uses them all.
    """

    def __init__(self, targets: Indices, classes: int, each: int) -> None:
        order = np.argsort(targets, kind="stable")
        self._members = np.split(order, np.flatnonzero(np.diff(targets[order])) + 1)
        self._classes, self._each = min(classes, len(self._members)), each

    def draw(self, rng: np.random.Generator) -> Indices:
        """Return a batch's indices into `targets`, class by class."""
        chosen = rng.choice(len(self._members), self._classes, replace=False)
        return np.concatenate([sample_evenly(self._members[c], self._each, rng) for c in chosen])


def sample_evenly(pool: Indices, count: int, rng: np.random.Generator) -> Indices:
    """Draw `count` items at random. No item repeats until the whole pool has been drawn."""
    return np.resize(rng.permutation(pool), count)
