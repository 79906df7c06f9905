"""Embeddings as a classifier, by nearest neighbour."""

import numpy as np

from ..arrays import Floats, Ints
from ..errors import GaitbenchError
from .distance import OUT_OF_RANGE, Distance, spans
from .paths import in_parallel
from .tiles import Estimates, FloatProduct

_BLOCK = 256
_UNDECIDED = 0.02


def class_scores(
    distance: Distance, probes: Ints, references: Ints, targets: Ints, classes: int
) -> Floats:
    """Return `[probes, classes]`: minus the distance to each class's nearest reference.

    The best score and its ties are exact. The others, which only draw curves, are estimates.
    """
    order = np.argsort(targets, kind="stable")
    references, targets = references[order], targets[order]
    present, starts = np.unique(targets, return_index=True)
    products = [FloatProduct(distance, references, dtype) for dtype in (np.float32, np.float64)]

    @np.errstate(over="ignore", invalid="ignore", under="ignore")
    def score(span: slice) -> Floats:
        rows = probes[span]
        for product in products:
            if (estimates := product.estimate(rows)) is None:
                continue
            probe, walk = _contenders(estimates)
            if (
                product is products[-1]
                or len(probe) <= len(rows) + _UNDECIDED * estimates.values.size
            ):
                break
        else:
            raise GaitbenchError(OUT_OF_RANGE)
        exact = distance.exact(rows[probe], references[walk])
        best = np.full(len(rows), np.inf)
        np.minimum.at(best, probe, exact)
        nearest = np.full((len(rows), classes), np.inf)
        rough = np.minimum.reduceat(estimates.values, starts, axis=1).astype(float) * estimates.unit
        nearest[:, present] = np.maximum(rough, np.nextafter(best, np.inf)[:, None])
        np.minimum.at(nearest, (probe, targets[walk]), exact)
        return -nearest

    size = _BLOCK * 8 * max(len(references), distance.size)
    return np.concatenate(list(in_parallel(score, spans(len(probes), _BLOCK), size)))


def _contenders(estimates: Estimates) -> tuple[Ints, Ints]:
    """Return the pairs that the error bound can't rule out as a probe's nearest."""
    slack, relative = estimates.probe_slack, estimates.relative
    if relative >= 1:
        reach = np.full(len(slack), np.inf)
    else:
        reach = (estimates.values.min(axis=1) + slack) / (1 - relative) * (1 + relative) + slack
    probe, walk = np.nonzero(estimates.values <= reach[:, None])
    return probe, walk
