"""Matching by distances that a submission gives, such as a learned metric or a re-ranking."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...arrays import Floats, Ints
from ...errors import GaitbenchError
from ..verification.collectors import MatchCollector
from .matching import Matches, match_distances

MOST_PAIRS = 500_000_000
Distances = Callable[[Floats, Floats], Floats]
"""Takes the probes' and a gallery's embeddings, and returns `[probes, gallery]`."""


class PrecomputedSpace:
    """Embeddings that are compared by a given function.

    It has the same `match` as `EmbeddingSpace`, but collects nothing for verification.
    """

    def __init__(self, embeddings: Floats, distances: Distances) -> None:
        self._embeddings, self._distances = embeddings, distances

    def between(self, probes: Ints, gallery: Ints) -> Floats:
        """Return the `[probes, gallery]` distances between some rows."""
        if len(probes) * len(gallery) > MOST_PAIRS:
            raise GaitbenchError(
                f"Own distances are held whole, and {len(probes):,} probes by {len(gallery):,} "
                f"walks is over {MOST_PAIRS:,} pairs. Use a per-view protocol, or plain distances."
            )
        # Rows lie in the order of their labels, which the submission must not learn.
        rng = np.random.default_rng(0)
        rows, columns = rng.permutation(len(probes)), rng.permutation(len(gallery))
        given = self._distances(self._embeddings[probes[rows]], self._embeddings[gallery[columns]])
        return given[np.ix_(rows.argsort(), columns.argsort())]

    def match(
        self,
        probe_rows: Ints,
        gallery_rows: Ints,
        subjects: Ints,
        *,
        max_rank: int = 20,
        cameras: Ints | None = None,
        retrieval: bool = False,
        collector: MatchCollector | None = None,
    ) -> Matches:
        found = match_distances(
            self.between(probe_rows, gallery_rows),
            subjects[probe_rows],
            subjects[gallery_rows],
            max_rank=max_rank,
            cameras=None if cameras is None else (cameras[probe_rows], cameras[gallery_rows]),
        )
        return replace(found, nearest=np.where(found.nearest < 0, -1, gallery_rows[found.nearest]))

    def class_scores(self, probes: Ints, references: Ints, targets: Ints, classes: int) -> Floats:
        """Return `[probes, classes]`: minus the distance to each class's nearest reference."""
        order = np.argsort(targets, kind="stable")
        present, starts = np.unique(targets[order], return_index=True)
        scores = np.full((len(probes), classes), -np.inf)
        distances = self.between(probes, references[order])
        scores[:, present] = -np.minimum.reduceat(distances, starts, axis=1)
        return scores
