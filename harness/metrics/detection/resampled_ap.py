"""The bootstrap of AP and AR. Predictions are matched once, and then the images are resampled."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Bools, Floats, Ints
from ..distances.kernels import compiled
from ..statistics.bootstrap import Bootstrap
from .coco import COCO_METRICS, MAX_DETECTIONS
from .matches import RankedDetections

COCO_STEPS, VOC_STEPS = 100, 10


def bootstrap(
    value: float,
    draws: Floats,
    units: int,
    rankings: Sequence[RankedDetections],
    *,
    precision: bool = True,
) -> Bootstrap:
    """Return the bootstrap of an AP, or of an AR, corrected for its bias on few instances."""
    if len(rankings) > 1:
        # A draw often lacks the rare labels, which moves the mean over labels.
        draws = draws + (value - np.nanmean(draws))
    # AP takes the best precision at or beyond each recall, and on few instances the best is partly
    # luck. Resampling shows little of that, so the factor comes from the simulation.
    bias = 0.08 * float(np.mean([len(ranking.truth) ** -0.5 for ranking in rankings]))
    return Bootstrap(value, draws, units, bias=bias if precision else 0.0)


class ImageResamples:
    """Resamplings of the images, by units such as clips.

    `counts` is `[units, draws]`: how often each unit is drawn. `unit` has each image's unit.
    """

    def __init__(self, counts: Floats, unit: Ints) -> None:
        self.counts, self.unit = counts, unit

    def coco(self, rankings: dict[str, list[RankedDetections]]) -> dict[str, Floats]:
        """Return the draws of each of `COCO_METRICS` that has any truth."""
        swept = {size: self.sweep(some, COCO_STEPS) for size, some in rankings.items() if some}
        draws = {}
        for name, metric in COCO_METRICS.items():
            if metric.size in swept:
                precision, recall = swept[metric.size]
                if metric.max_detections < MAX_DETECTIONS[-1]:
                    recall = self.sweep(rankings[metric.size], 0, metric.max_detections)[1]
                values = precision if metric.is_precision else recall
                draws[name] = values[metric.thresholds].mean(axis=0)
        return draws

    def units_with_truth(self, rankings: Sequence[RankedDetections]) -> int:
        """Count the units that have anything to find."""
        return len(np.unique(self.unit[np.concatenate([r.truth for r in rankings])]))

    def sweep(
        self, rankings: Sequence[RankedDetections], steps: int, max_detections: float = np.inf
    ) -> Floats:
        """Return `[2, thresholds, draws]`: AP at `steps + 1` recalls, and the last recall.

        Both are means over the labels that a draw has truth for. With no `steps`, AP is skipped.
        """
        sums = np.zeros((2, len(rankings[0].hit), self.counts.shape[1]))
        labels = np.zeros(self.counts.shape[1])
        for ranking in rankings:
            truth = _total(self.counts, self.unit[ranking.truth])
            hits = ranking.hit & (ranking.place < max_detections)
            _sweep(self.counts, self.unit[ranking.image], hits, ranking.wrong, truth, steps, sums)
            labels += truth > 0
        with np.errstate(invalid="ignore"):
            return sums / labels


@compiled
def _total(counts: Floats, units: Ints) -> Floats:
    total = np.zeros(counts.shape[1])
    for unit in units:
        for draw in range(len(total)):
            total[draw] += counts[unit, draw]
    return total


@compiled
def _sweep(
    counts: Floats, unit: Ints, hits: Bools, wrong: Bools, truth: Floats, steps: int, sums: Floats
) -> None:
    """Add one label's AP and recall to `sums`. Draws are the inner loop, so that it vectorises."""
    share = 1 / np.maximum(truth, 1)
    for threshold in range(len(hits)):
        hit, miss = hits[threshold], wrong[threshold]
        found = _total(counts, unit[hit])
        sums[1, threshold] += found * share
        if not steps:
            continue
        errors = _total(counts, unit[miss])
        best, area = np.zeros(len(truth)), np.zeros(len(truth))
        # From the last prediction back, since a recall takes the best precision at or beyond it.
        for row in range(len(unit) - 1, -1, -1):
            copies = counts[unit[row]]
            if hit[row]:
                for draw in range(len(truth)):
                    after, before = found[draw], found[draw] - copies[draw]
                    best[draw] = max(best[draw], after / max(after + errors[draw], 1.0))
                    step = steps * share[draw]
                    passed = np.floor(after * step + 1e-9) - np.floor(before * step + 1e-9)
                    area[draw] += best[draw] * passed
                    found[draw] = before
            elif miss[row]:
                for draw in range(len(truth)):
                    errors[draw] -= copies[draw]
        sums[0, threshold] += (area + best) / (steps + 1)
