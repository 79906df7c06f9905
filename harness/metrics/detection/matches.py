"""Which predictions are right, by VOC's rule and by COCO's, as arrays that can be resampled.

hotcoco gives its own matches only as Python lists, which take longer to make than a bootstrap.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from hotcoco import mask as rle

from ...arrays import Bools, Floats, Ints
from ...scenes import annotations, masks
from ..distances.kernels import compiled
from .coco import MAX_DETECTIONS, SIZES, THRESHOLDS

_VOC_OVERLAP = 0.5


@dataclass(frozen=True)
class RankedDetections:
    """One label's predictions, from the highest score down."""

    truth: Ints  # The image of each instance that must be found.
    image: Ints
    place: Ints  # among its image's predictions of this label
    hit: Bools  # [thresholds, predictions]
    wrong: Bools  # Neither is true for a prediction on a crowd, or of another size.


class Overlaps:
    """Each prediction's IoUs with the truth of its image and label.

    The arguments are `Evaluation`'s. With a crowd, IoU is the share of the prediction inside it.
    """

    def __init__(self, sizes: Ints, truth: pd.DataFrame, predictions: pd.DataFrame, kind: str):
        self._truth = truth
        self.predictions = ranked = predictions.sort_values(
            ["score", "image"], ascending=[False, True], kind="stable"
        )
        self._crowd = truth["crowd"].to_numpy(copy=True)
        labels = pd.Index(truth["label"].unique())
        self._labels = [labels.get_indexer(pd.Index(rows["label"])) for rows in (truth, ranked)]
        true_cells, cells = (
            rows["image"].to_numpy() * (len(labels) + 1) + label + 1
            for rows, label in zip((truth, ranked), self._labels, strict=True)
        )
        self._place = pd.Series(cells).groupby(cells).cumcount().to_numpy()
        regions = _regions(sizes, ranked, kind), _regions(sizes, truth, kind)
        self._pairs = _pairs(cells, true_cells, regions, self._crowd)

    def on_crowd(self) -> Bools:
        """Say which of `predictions` lie mostly in a crowd."""
        row, true, iou = self._pairs
        inside = row[self._crowd[true] & (iou >= _VOC_OVERLAP)]
        return np.bincount(inside, minlength=len(self.predictions)) > 0

    def voc(self) -> list[RankedDetections]:
        """Match by VOC's rule: a prediction whose best truth is taken gets no second choice."""
        row, true, iou = self._pairs
        close = np.flatnonzero(~self._crowd[true] & (iou >= _VOC_OVERLAP))
        close = close[np.lexsort((-iou[close], row[close]))]
        best = close[np.unique(row[close], return_index=True)[1]]
        hit, wrong = np.zeros(len(self.predictions), bool), ~self.on_crowd()
        hit[row[best[np.unique(true[best], return_index=True)[1]]]] = True
        wrong[row[best]] = True
        return self._by_label(~self._crowd, hit[None], (wrong & ~hit)[None])

    def coco(self, size: str) -> list[RankedDetections]:
        """Match by COCO's rule, for the truth of one of `SIZES`."""
        wanted = self._truth["area"].between(*SIZES[size]).to_numpy() & ~self._crowd
        row, true, iou = self._pairs
        close = np.flatnonzero((iou >= THRESHOLDS[0]) & (self._place[row] < MAX_DETECTIONS[-1]))
        # Each prediction's choices in order: wanted truth first, then by IoU, then the later one.
        close = close[np.lexsort((-true[close], -iou[close], ~wanted[true[close]], row[close]))]
        match = np.full((len(THRESHOLDS), len(self.predictions)), -1)
        _match_greedily(row[close], true[close], iou[close], self._crowd, THRESHOLDS, match)
        counted = self.predictions["area"].between(*SIZES[size]).to_numpy()
        wrong = (match < 0) & counted & (self._place < MAX_DETECTIONS[-1])
        return self._by_label(wanted, (match >= 0) & wanted[match], wrong)

    def _by_label(self, wanted: Bools, hit: Bools, wrong: Bools) -> list[RankedDetections]:
        true_labels, labels = self._labels
        true_images, images = (t["image"].to_numpy() for t in (self._truth, self.predictions))
        counted, rankings = (hit | wrong).any(axis=0), []
        for label in np.unique(true_labels[wanted]):
            own = np.flatnonzero(counted & (labels == label))
            flags = (np.ascontiguousarray(each[:, own]) for each in (hit, wrong))
            truth = true_images[wanted & (true_labels == label)]
            rankings.append(RankedDetections(truth, images[own], self._place[own], *flags))
        return rankings


_Regions = Callable[[Ints], Any]


def _regions(sizes: Ints, rows: pd.DataFrame, kind: str) -> _Regions:
    if kind == "box":
        return annotations.boxes(rows).__getitem__
    runs, shapes = rows["mask"].tolist(), sizes[rows["image"].to_numpy()].tolist()
    return lambda some: [masks.as_coco(runs[row], *shapes[row]) for row in some.tolist()]


def _pairs(
    cells: Ints, true_cells: Ints, regions: tuple[_Regions, _Regions], crowd: Bools
) -> tuple[Ints, Ints, Floats]:
    """Return the prediction, the truth and the IoU of every pair in one image with one label."""
    order, true_order = np.argsort(cells, kind="stable"), np.argsort(true_cells, kind="stable")
    shared = np.intersect1d(cells, true_cells)
    spans = [
        np.searchsorted(keys, shared, side).tolist()
        for keys in (cells[order], true_cells[true_order])
        for side in ("left", "right")
    ]
    ious = [np.zeros(0)]
    for start, end, first, last in zip(*spans, strict=True):
        columns = true_order[first:last]
        iou = rle.iou(regions[0](order[start:end]), regions[1](columns), crowd[columns])
        ious.append(iou.ravel())
    # The same pairs in the same order: each prediction with each truth of its cell.
    firsts = np.searchsorted(true_cells[true_order], cells[order], "left")
    counts = np.searchsorted(true_cells[true_order], cells[order], "right") - firsts
    within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    true = true_order[np.repeat(firsts, counts) + within]
    return np.repeat(order, counts), true, np.concatenate(ious)


@compiled
def _match_greedily(
    row: Ints, true: Ints, iou: Floats, crowd: Bools, thresholds: Floats, match: Ints
) -> None:
    """Give each prediction its first choice that is free and overlaps enough."""
    for level in range(len(thresholds)):
        taken = np.zeros(len(crowd), np.bool_)
        for pair in range(len(row)):
            free = match[level, row[pair]] < 0 and not taken[true[pair]]
            if free and iou[pair] >= thresholds[level]:
                match[level, row[pair]] = true[pair]
                taken[true[pair]] = not crowd[true[pair]]
