"""COCO's twelve metrics, from predictions that have been matched with the truth."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import Bools, Floats, Ints

SIZES = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
THRESHOLDS = np.linspace(0.5, 0.95, 10)
MAX_DETECTIONS = (1, 10, 100)
RECALLS = np.linspace(0, 1, 101)
"""They are rounded as COCO's are. So a recall of 7 in 10 falls short of the step at 0.7."""


class CocoMetric(NamedTuple):
    """One of COCO's metrics: AP or AR, for one of `SIZES`, over some of `THRESHOLDS`."""

    is_precision: bool
    size: str = "all"
    thresholds: slice = slice(None)
    max_detections: int = MAX_DETECTIONS[-1]


COCO_METRICS = {  # in COCO's order
    "ap": CocoMetric(True),
    "ap50": CocoMetric(True, thresholds=slice(0, 1)),
    "ap75": CocoMetric(True, thresholds=slice(5, 6)),
    **{f"ap-{size}": CocoMetric(True, size) for size in SIZES if size != "all"},
    **{f"ar{most}": CocoMetric(False, max_detections=most) for most in MAX_DETECTIONS},
    **{f"ar-{size}": CocoMetric(False, size) for size in SIZES if size != "all"},
}


@dataclass(frozen=True)
class RankedDetections:
    """One label's predictions, from the highest score down."""

    truth: Ints  # The image of each instance that must be found.
    image: Ints
    place: Ints  # among its image's predictions of this label
    hit: Bools  # [thresholds, predictions]
    wrong: Bools  # Neither is true for a prediction on a crowd, or of another size.

    def precision(self) -> Floats:
        """Return `[thresholds, RECALLS]`: the best precision at each recall or beyond it."""
        # Only a hit raises the precision, so it is kept at the first hit, the second, and so on.
        at_hits = np.zeros((len(self.hit), len(self.truth) + 1))
        found, errors = (flags.cumsum(axis=1)[self.hit] for flags in (self.hit, self.wrong))
        level = np.arange(len(self.hit)).repeat(self.hit.sum(axis=1))
        at_hits[level, found] = found / (found + errors)
        best = np.maximum.accumulate(at_hits[:, ::-1], axis=1)[:, ::-1]
        return best[:, np.searchsorted(np.arange(best.shape[1]) / len(self.truth), RECALLS)]

    def recall(self, max_detections: int) -> Floats:
        """Return the recall at each threshold, with only the best predictions of each image."""
        return np.asarray((self.hit & (self.place < max_detections)).sum(axis=1) / len(self.truth))


class CocoEvaluation:
    """COCO's metrics, from the rankings of each label in each of `SIZES`."""

    def __init__(self, rankings: Mapping[str, Sequence[RankedDetections]]) -> None:
        self._rankings = {size: some for size, some in rankings.items() if some}
        self._precision = {
            size: np.mean([ranking.precision() for ranking in some], axis=0)
            for size, some in self._rankings.items()
        }

    def values(self) -> dict[str, float]:
        """Return those of `COCO_METRICS` that have any truth. COCO gives the others as -1."""
        return {
            name: float(self._by_threshold(metric)[metric.thresholds].mean())
            for name, metric in COCO_METRICS.items()
            if metric.size in self._rankings
        }

    def curve(self, metric: str) -> list[tuple[float, float]]:
        """Return the (recall, precision) points of an AP metric, as a mean over labels."""
        precision = self._precision["all"]
        mean = precision[COCO_METRICS[metric].thresholds].mean(axis=0)
        return list(zip(RECALLS.tolist(), mean.tolist(), strict=True))

    def _by_threshold(self, metric: CocoMetric) -> Floats:
        if metric.is_precision:
            return np.asarray(self._precision[metric.size])
        recalls = [ranking.recall(metric.max_detections) for ranking in self._rankings[metric.size]]
        return np.asarray(np.mean(recalls, axis=0))
