"""Classifying embeddings by their nearest neighbour."""

import numpy as np

from ...arrays import Floats, Ints
from ..distances.backends import DistanceBackend, in_parallel
from ..distances.device import CPU
from ..distances.distance import Distance, spans
from ..distances.distance_block import DistanceBlock
from ..identification import rank_counting

_BLOCK = 256
_FEWEST_A_CLASS = 200  # With fewer references, measuring each class's nearest undoes int8's gain.


def class_scores(
    distance: Distance, probes: Ints, references: Ints, targets: Ints, classes: int
) -> Floats:
    """Return `[probes, classes]`: minus the distance to each class's nearest reference.

    The best score and its ties are exact. The others, which only draw curves, are estimates.
    """
    order = np.argsort(targets, kind="stable")
    references, targets = references[order], targets[order]
    present, starts = np.unique(targets, return_index=True)
    fine = len(references) < _FEWEST_A_CLASS * len(present)
    backend = DistanceBackend(distance, references, len(probes), None, fine)

    def scores(block: DistanceBlock) -> Floats:
        listed = rank_counting.shortlist(block, 0, None)
        leading = rank_counting.nearest(block, listed)
        probe, walk = listed.pairs.probe[leading], listed.pairs.walk[leading]
        exact = distance.exact(block.probe_rows[probe], references[walk])
        behind = np.nextafter(block.least(probe, exact), np.inf)
        nearest = np.full((block.size, classes), np.inf)
        nearest[:, present] = np.maximum(_class_distances(block, starts), behind[:, None])
        np.minimum.at(nearest, (probe, targets[walk]), exact)
        return -nearest

    def score(span: slice) -> Floats:
        return backend.apply(scores, probes[span])

    size = _BLOCK * 8 * max(len(references), distance.size)
    return np.concatenate(list(in_parallel(score, spans(len(probes), _BLOCK), size)))


def _class_distances(block: DistanceBlock, starts: Ints) -> Floats:
    """Return the distance to each class's nearest walk. `starts` has each class's first column."""
    estimates, values = block.estimates, block.device.fetch(block.impostors)
    if (slack := estimates.gallery_slack) is None:
        return np.minimum.reduceat(values, starts, axis=1).astype(float) * estimates.unit
    # Estimates from int8 would bend the curves, so all that may be the nearest are measured.
    reach = np.minimum.reduceat(values + slack, starts, axis=1) + 2 * estimates.probe_slack[:, None]
    sizes = np.diff(starts, append=values.shape[1])
    near = values - slack <= reach.astype(values.dtype).repeat(sizes, axis=1)
    pairs = block.pairs(*CPU.places(near))
    block.refine(pairs, np.ones(len(pairs.walk), bool), 0)
    nearest = np.full(reach.shape, np.inf)
    np.minimum.at(nearest, (pairs.probe, starts.searchsorted(pairs.walk, "right") - 1), pairs.high)
    return nearest
