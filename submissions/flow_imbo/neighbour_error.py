"""The butterfly search's cost: the error of a nearest-neighbour classifier on some features."""

import math

import numpy as np

TILE = 96
"""The number of probes to classify between two checks for an early stop."""


class NeighbourError:
    """The share of validation rows whose nearest training row is of another class.

    `held` marks the validation rows. The result is that of Euclidean distances in float64, where
    the earlier row wins a tie. For speed, distances are computed in float32, and only near ties are
    computed again in float64.
    """

    def __init__(self, features: np.ndarray, targets: np.ndarray, held: np.ndarray) -> None:
        self._probes, self._references = features[held], features[~held]
        self._truth, self._labels = targets[held], targets[~held]
        centre = self._references.mean(axis=0)  # Centring reduces the rounding error.
        self._rows = (self._probes - centre).astype(np.float32)
        self._columns = np.ascontiguousarray((self._references - centre).T, np.float32)
        self._misses = np.zeros(len(self._probes), int)
        self._known: dict[bytes, float] = {}

    def __call__(self, chosen: np.ndarray, to_beat: float = math.inf) -> float:
        """Return the error for a mask of features. Stop early once it reaches `to_beat`."""
        if not chosen.any():
            return 1.0
        if (key := np.packbits(chosen).tobytes()) in self._known:
            return self._known[key]
        kept = np.flatnonzero(chosen)
        columns = self._columns[kept]
        squares = np.einsum("fr,fr->r", columns, columns)
        # Try the most often missed probes first, so that a bad mask stops early.
        order, wrong = np.argsort(-self._misses, kind="stable"), 0
        for start in range(0, len(order), TILE):
            if wrong / len(order) >= to_beat:
                return wrong / len(order)
            probes = order[start : start + TILE]
            missed = self._missed(probes, kept, columns, squares)
            self._misses[probes] += missed
            wrong += int(missed.sum())
        self._known[key] = wrong / len(order)
        return self._known[key]

    def _missed(
        self, probes: np.ndarray, kept: np.ndarray, columns: np.ndarray, squares: np.ndarray
    ) -> np.ndarray:
        rows = self._rows[probes].take(kept, axis=1)
        # These are squared distances, minus a constant for each probe.
        distances = (-2 * rows) @ columns + squares
        # A sum of n products is off by at most n roundings of (|probe| + |reference|)^2.
        reach = np.sqrt(np.einsum("pf,pf->p", rows, rows)) + np.sqrt(squares.max())
        slack = (len(kept) + 8) * np.finfo(np.float32).eps * reach**2
        near = distances <= (distances.min(axis=1) + slack)[:, None]
        alike = self._labels == self._truth[probes, None]
        missed = (near & ~alike).any(axis=1)
        for row in np.flatnonzero(missed & (near & alike).any(axis=1)):
            rivals = np.flatnonzero(near[row])
            probe = self._probes[probes[row], kept].astype(float)
            gaps = self._references[rivals].take(kept, axis=1) - probe
            missed[row] = not alike[row, rivals[(gaps**2).sum(axis=1).argmin()]]
        return missed
