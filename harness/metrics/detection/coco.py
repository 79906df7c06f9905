"""COCO's twelve metrics, computed by hotcoco."""

from typing import Any, NamedTuple

import hotcoco
import numpy as np
import pandas as pd

from ...arrays import Floats, Ints
from ...scenes import annotations

SIZES = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
THRESHOLDS = np.linspace(0.5, 0.95, 10)
MAX_DETECTIONS = (1, 10, 100)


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


class CocoEvaluation:
    """Predictions matched to truth, by "box" or by "mask".

    Both tables have an `image` column, which indexes `sizes`: `[images, 2]` heights and widths.
    """

    def __init__(self, sizes: Ints, truth: pd.DataFrame, predictions: pd.DataFrame, kind: str):
        labels = pd.Index(truth["label"].unique()).sort_values()
        shapes = sizes.tolist()
        images = [{"id": i, "height": h, "width": w} for i, (h, w) in enumerate(shapes)]
        categories = [{"id": number, "name": label} for number, label in enumerate(labels)]
        known = predictions[predictions["label"].isin(labels)]

        def runs(rows: pd.DataFrame) -> list[Any] | None:
            if kind != "mask":
                return None
            pairs = zip(rows["image"].tolist(), rows["mask"].tolist(), strict=True)
            return [{"size": shapes[image], "counts": mask} for image, mask in pairs]

        true = hotcoco.COCO.from_arrays(
            images,
            categories,
            truth["image"].to_numpy(),
            labels.get_indexer(pd.Index(truth["label"])),
            annotations.boxes(truth),
            area=truth["area"].to_numpy(),
            iscrowd=truth["crowd"].to_numpy(),
            segmentation=runs(truth),
        )
        columns = known[["image", *annotations.BOX, "score"]].to_numpy(np.float64)
        columns = np.column_stack([columns, labels.get_indexer(pd.Index(known["label"]))])
        found = true.load_res(columns, segmentation=runs(known))
        found.update_anns(ids=np.arange(len(known)) + 1, area=known["area"].to_numpy())
        self._run = hotcoco.COCOeval(true, found, "segm" if kind == "mask" else "bbox")
        self._run.evaluate()
        self._run.accumulate()

    def values(self) -> dict[str, float]:
        """Return those of `COCO_METRICS` that have any truth. COCO gives the others as -1."""
        self._run.summary_lines()  # computes `stats`, where `summarize` would also print
        named = zip(COCO_METRICS, self._run.stats, strict=True)
        return {name: float(value) for name, value in named if value >= 0}

    def curve(self, metric: str) -> list[tuple[float, float]]:
        """Return the (recall, precision) points of an AP metric, as a mean over labels."""
        totals = self._run.eval
        assert totals is not None
        precision: Floats = np.asarray(totals["precision"])[
            COCO_METRICS[metric].thresholds, ..., 0, -1
        ]
        mean = precision.mean(axis=(0, 2), where=precision >= 0)
        return list(zip(np.linspace(0, 1, len(mean)).tolist(), mean.tolist(), strict=True))
