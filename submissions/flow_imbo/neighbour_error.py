"""The error of the nearest neighbour on a choice of features, which a search asks for often."""

import math

import numpy as np

TILE = 96
"""How many probes are tried between looks at whether a choice has already lost."""


class NeighbourError:
    """The share of `held` rows whose nearest other row, by Euclidean distance, is of another class.

    Distances are defined in float64, and a tie goes to the earlier row. They are computed as a
    float32 product, and only the calls that its rounding could change are made again.
    """

    def __init__(self, features: np.ndarray, targets: np.ndarray, held: np.ndarray) -> None:
        self._probes, self._references = features[held], features[~held]
        self._truth, self._labels = targets[held], targets[~held]
        centre = self._references.mean(axis=0)  # Small numbers round less.
        self._rows = (self._probes - centre).astype(np.float32)
        self._columns = np.ascontiguousarray((self._references - centre).T, np.float32)
        self._misses = np.zeros(len(self._probes), int)
        self._known: dict[bytes, float] = {}

    def __call__(self, chosen: np.ndarray, to_beat: float = math.inf) -> float:
        """Return the error with a mask of features, or give up once it has reached `to_beat`."""
        if not chosen.any():
            return 1.0
        if (key := np.packbits(chosen).tobytes()) in self._known:
            return self._known[key]
        kept = np.flatnonzero(chosen)
        columns = self._columns[kept]
        squares = np.einsum("fr,fr->r", columns, columns)
        # Probes that were often missed go first, so that a loser shows itself early.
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
        distances = (-2 * rows) @ columns + squares  # Squared, less a constant for each probe.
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
