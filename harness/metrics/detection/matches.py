"""Which predictions are right, by VOC's rule and by COCO's, as arrays that can be resampled."""

import numpy as np
import pandas as pd

from ...arrays import Bools, Floats, Ints
from ...compiled import compiled
from ...scenes import annotations
from .coco import MAX_DETECTIONS, SIZES, THRESHOLDS, RankedDetections
from .iou import Runs, box_ious, mask_ious

_LEAST_IOU = 0.5  # VOC's threshold, and the first of COCO's.


class Overlaps:
    """The pairs of a prediction and a true instance, of one image and label, that may match.

    Both tables have an `image` column. `kind` is "box" or "mask". The predictions are put in the
    order of their labels, and then from the best. `images` has their images in that order.
    """

    def __init__(self, truth: pd.DataFrame, predictions: pd.DataFrame, kind: str) -> None:
        labels = pd.Index(truth["label"].unique())
        true_labels, own = (labels.get_indexer(pd.Index(t["label"])) for t in (truth, predictions))
        true_images, images = (table["image"].to_numpy() for table in (truth, predictions))
        order = np.lexsort((images, -predictions["score"].to_numpy(), own))
        self._labels, self._true_labels = own[order], true_labels
        self.images, self._true_images = images[order], true_images
        self._area, self._true_area = (
            predictions["area"].to_numpy()[order],
            truth["area"].to_numpy(),
        )
        self._crowd = truth["crowd"].to_numpy(copy=True)
        cells = self.images * (len(labels) + 1) + self._labels + 1
        self._place = pd.Series(cells).groupby(cells).cumcount().to_numpy()
        pairs = _pairs(cells, true_images * (len(labels) + 1) + true_labels + 1)
        if kind == "box":
            boxes = annotations.boxes(predictions)[order], annotations.boxes(truth).copy()
            iou = box_ious(pairs, *boxes, self._crowd)
        else:
            runs = (
                Runs.of(predictions["mask"].iloc[order].tolist()),
                Runs.of(truth["mask"].tolist()),
            )
            iou = mask_ious(pairs, *runs, self._crowd, _LEAST_IOU)
        close = iou >= _LEAST_IOU
        self._pairs = pairs[0, close], pairs[1, close], iou[close]

    def on_crowd(self) -> Bools:
        """Say which predictions lie mostly in a crowd, in the order of `images`."""
        row, true, _ = self._pairs
        return np.bincount(row[self._crowd[true]], minlength=len(self.images)) > 0

    def voc(self) -> list[RankedDetections]:
        """Match by VOC's rule: a prediction whose best truth is taken gets no second choice."""
        row, true, iou = self._pairs
        close = np.flatnonzero(~self._crowd[true])
        close = close[np.lexsort((-iou[close], row[close]))]
        best = close[np.unique(row[close], return_index=True)[1]]
        hit, wrong = np.zeros(len(self.images), bool), ~self.on_crowd()
        hit[row[best[np.unique(true[best], return_index=True)[1]]]] = True
        wrong[row[best]] = True
        return self._by_label(~self._crowd, hit[None], (wrong & ~hit)[None])

    def coco(self, size: str) -> list[RankedDetections]:
        """Match by COCO's rule, for the truth of one of `SIZES`."""
        least, most = SIZES[size]
        wanted = (self._true_area >= least) & (self._true_area <= most) & ~self._crowd
        row, true, iou = self._pairs
        close = np.flatnonzero(self._place[row] < MAX_DETECTIONS[-1])
        # Each prediction's choices in order: wanted truth first, then by IoU, then the later one.
        close = close[np.lexsort((-true[close], -iou[close], ~wanted[true[close]], row[close]))]
        match = np.full((len(THRESHOLDS), len(self.images)), -1)
        _match_greedily(row[close], true[close], iou[close], self._crowd, THRESHOLDS, match)
        counted = (self._area >= least) & (self._area <= most) & (self._place < MAX_DETECTIONS[-1])
        return self._by_label(wanted, (match >= 0) & wanted[match], (match < 0) & counted)

    def _by_label(self, wanted: Bools, hit: Bools, wrong: Bools) -> list[RankedDetections]:
        true_labels, true_images = self._true_labels[wanted], self._true_images[wanted]
        counted, rankings = np.flatnonzero((hit | wrong).any(axis=0)), []
        labels = self._labels[counted]
        for label in np.unique(true_labels):
            own = counted[slice(*labels.searchsorted([label, label + 1]))]
            flags = (each.take(own, axis=1) for each in (hit, wrong))
            truth = true_images[true_labels == label]
            rankings.append(RankedDetections(truth, self.images[own], self._place[own], *flags))
        return rankings


def _pairs(cells: Ints, true_cells: Ints) -> Ints:
    """Return `[2, pairs]`: each prediction with each true instance of its cell."""
    order = np.argsort(true_cells, kind="stable")
    firsts, ends = (true_cells[order].searchsorted(cells, side) for side in ("left", "right"))
    row = np.repeat(np.arange(len(cells)), ends - firsts)
    return np.stack([row, order[np.arange(len(row)) + (ends - np.cumsum(ends - firsts))[row]]])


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
