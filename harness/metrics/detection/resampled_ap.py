"""The bootstrap of AP and AR. Predictions are matched once, and then the images are resampled."""

from collections.abc import Sequence

import numpy as np

from ...arrays import Bools, Floats, Ints
from ...compiled import compiled
from ..distances.backends import in_parallel
from ..statistics.bootstrap import Bootstrap
from .coco import COCO_METRICS, MAX_DETECTIONS, RankedDetections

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
        self._copies = counts.astype(np.uint16)  # Half the memory, which is what limits a sweep.

    def coco(self, rankings: dict[str, list[RankedDetections]]) -> dict[str, Floats]:
        """Return the draws of each of `COCO_METRICS` that has any truth."""
        metrics = {name: metric for name, metric in COCO_METRICS.items() if rankings[metric.size]}
        jobs = list(dict.fromkeys((each.size, each.max_detections) for each in metrics.values()))

        def sweep(job: tuple[str, int]) -> Floats:
            size, most = job
            return self.sweep(rankings[size], COCO_STEPS if most == MAX_DETECTIONS[-1] else 0, most)

        swept, draws = dict(zip(jobs, in_parallel(sweep, jobs, 0), strict=True)), {}
        for name, metric in metrics.items():
            precision, recall = swept[metric.size, metric.max_detections]
            draws[name] = (precision if metric.is_precision else recall)[metric.thresholds].mean(0)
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
            truth = _total(self._copies, self.unit[ranking.truth])
            hits = ranking.hit & (ranking.place < max_detections)
            _sweep(self._copies, self.unit[ranking.image], hits, ranking.wrong, truth, steps, sums)
            labels += truth > 0
        with np.errstate(invalid="ignore"):
            return sums / labels


@compiled
def _total(copies: Ints, units: Ints) -> Ints:
    total = np.zeros(copies.shape[1], np.int32)
    for unit in units:
        for draw in range(len(total)):
            total[draw] += copies[unit, draw]
    return total


@compiled
def _sweep(
    copies: Ints, unit: Ints, hits: Bools, wrong: Bools, truth: Ints, steps: int, sums: Floats
) -> None:
    """Add one label's AP and recall to `sums`. Draws are the inner loop, so that it vectorises."""
    draws, share = len(truth), 1 / np.maximum(truth, 1)
    for threshold in range(len(hits)):
        hit, miss = hits[threshold], wrong[threshold]
        rows = np.flatnonzero(hit)
        found = _total(copies, unit[rows])
        for draw in range(draws):
            sums[1, threshold, draw] += found[draw] * share[draw]
        if not steps or not len(rows):
            continue
        errors = _total(copies, unit[np.flatnonzero(miss[: rows[-1]])])
        best, reached, area = np.zeros(draws), np.zeros(draws), np.zeros(draws)
        # From the last hit back, since a recall takes the best precision at or beyond it. Precision
        # rises along a run of hits, so only the last of each run can be the best.
        in_run = False
        for row in range(rows[-1], -1, -1):
            if hit[row] and not in_run:
                for draw in range(draws):
                    step = np.floor(found[draw] * share[draw] * steps + 1e-9)
                    area[draw] += best[draw] * (reached[draw] - step)
                    reached[draw] = step
                    right = np.float64(found[draw])
                    best[draw] = max(best[draw], right / max(right + errors[draw], 1.0))
            if hit[row] or miss[row]:
                in_run, own = hit[row], unit[row]
                total = found if in_run else errors
                for draw in range(draws):
                    total[draw] -= copies[own, draw]
        for draw in range(draws):
            sums[0, threshold, draw] += (area[draw] + best[draw] * (reached[draw] + 1)) / (
                steps + 1
            )
