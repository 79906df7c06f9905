"""Precision, recall, F1 and the confusion matrix of a classifier."""

from typing import Any

import numpy as np

from ...arrays import Floats, Ints
from ..distances.distance import spans
from ..scale import ERROR_RATE, RATE
from ..statistics.bootstrap import Bootstrap, draw_counts
from ..statistics.intervals import Estimate

MACRO_SCALES = {
    "precision": RATE,
    "recall": RATE,
    "f1": RATE,
    "specificity": RATE,
    "false-discovery-rate": ERROR_RATE,
    "false-negative-rate": ERROR_RATE,
    "one-vs-rest-accuracy": RATE,
}
_CURVE_POINTS = 101
_COUNTS_AT_ONCE = 2**17


def votes(scores: Floats) -> Floats:
    """Return `[samples, classes]`: 1 for each sample's best class. Tied classes share the 1."""
    best = scores == scores.max(axis=1, keepdims=True)
    shares: Floats = best / best.sum(axis=1, keepdims=True)
    return shares


def confusion(shares: Any, truth: Ints) -> Floats:
    """Return counts, `[true class, predicted class]`. `shares` are `votes`, dense or sparse."""
    return np.asarray(_sums_by(truth, shares, shares.shape[1]).toarray())


def _sums_by(groups: Ints, rows: Any, count: int) -> Any:
    """Return the sparse sum of each group's rows."""
    from scipy.sparse import csr_array

    members = np.ones(len(groups)), (groups, np.arange(len(groups)))
    return csr_array(members, (count, len(groups))) @ csr_array(rows)


def macro_metrics(hits: Floats, actual: Floats, predicted: Floats) -> dict[str, Floats]:
    """Return means over classes, from `[..., classes]` counts.

    As in scikit-learn, a class counts if it occurs or is predicted, and 0/0 is 0.
    """
    total = actual.sum(axis=-1, keepdims=True)
    counted = actual + predicted > 0
    alarms, misses = predicted - hits, actual - hits

    def mean(above: Floats, below: Floats) -> Floats:
        ratios = np.divide(above, below, out=np.zeros_like(above), where=below > 0)
        means: Floats = (ratios * counted).sum(axis=-1) / counted.sum(axis=-1)
        return np.clip(means, 0, 1)

    precision, recall = mean(hits, predicted), mean(hits, actual)
    return {
        "precision": precision,
        "recall": recall,
        "f1": mean(2 * hits, actual + predicted),
        "specificity": mean(total - actual - alarms, total - actual),
        "false-discovery-rate": 1 - precision,
        "false-negative-rate": 1 - recall,
        "one-vs-rest-accuracy": mean(total - alarms - misses, np.broadcast_to(total, hits.shape)),
    }


def macro_estimates(shares: Any, truth: Ints, subjects: Ints) -> dict[str, Estimate]:
    """Return the means over classes, each with a seeded bootstrap interval over subjects.

    `shares` are `votes`, dense or sparse.
    """
    from scipy.sparse import csr_array

    _, subjects = np.unique(subjects, return_inverse=True)
    count = int(subjects.max()) + 1
    actual = csr_array((np.ones(len(truth)), (np.arange(len(truth)), truth)), shares.shape)
    by_subject = [_sums_by(subjects, rows, count) for rows in (actual * shares, actual, shares)]
    totals = np.stack([sums.sum(axis=0) for sums in by_subject])
    values = macro_metrics(*totals)
    present = by_subject[1].indices
    classes_are_subjects = len(present) == len(np.unique(present)) == count

    def resample(draws: Floats) -> dict[str, Floats]:
        if not classes_are_subjects:
            return macro_metrics(*(draws @ sums for sums in by_subject))
        # A resample that lacks a subject would score its class as never right. So resample the
        # classes, each with the counts that it really has.
        picks = np.repeat(np.tile(present, len(draws)), draws.astype(np.int64).ravel())
        return macro_metrics(*totals[:, picks.reshape(draws.shape)])

    draws, step = draw_counts(count).T, max(1, _COUNTS_AT_ONCE // shares.shape[1])
    blocks = [resample(draws[span]) for span in spans(len(draws), step)]
    resampled = {name: np.concatenate([block[name] for block in blocks]) for name in values}
    # A wrong answer harms only two of the classes, so these two metrics can't fall far.
    classes = max(shares.shape[1], 2)
    falls = {"specificity": 1 / (classes - 1), "one-vs-rest-accuracy": 2 / classes}
    return {
        name: Bootstrap(float(values[name]), resampled[name], count, falls.get(name, 1)).estimate()
        for name in values
    }


def precision_recall(scores: Floats, positive: Floats) -> tuple[Floats, Floats]:
    """Return precision and recall at each distinct score, from the highest down."""
    order = np.argsort(-scores, kind="stable")
    last = np.flatnonzero(np.append(scores[order][1:] != scores[order][:-1], True))
    hits = np.cumsum(positive[order])[last]
    return hits / (last + 1), hits / hits[-1]


def precision_at_recalls(scores: Floats, positive: Floats) -> Floats:
    """Return `[points, 2]`: even steps of recall, and the precision where each is first reached."""
    precision, recall = precision_recall(scores, positive)
    steps = np.linspace(0, 1, _CURVE_POINTS)[1:]
    return np.stack([steps, precision[np.searchsorted(recall, steps - 1e-12)]], axis=1)
