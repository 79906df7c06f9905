"""What a segmentation protocol measured, in the form that a `Metric` reads."""

from typing import Literal

import pandas as pd

from ...arrays import Floats, Ints
from ...scenes import annotations, masks
from ..plugins.trials import Trials


class DetectionTrials(Trials):
    """The trials of segmentation. One trial is one annotated image or frame.

    Args:
        sizes: Each image's height and width, as `[images, 2]`.
        truth: The true instances. The column `image` is an index in `sizes`.
        predictions: The predicted instances, in the same form.
        subjects: Each image's unit of resampling, as its index in `Scorecard.subjects`.

    Example:
        ```python
        [iou.max(initial=0) for iou in trials.ious("mask")]    # each image's best overlap
        ```
    """

    def __init__(
        self, sizes: Ints, truth: pd.DataFrame, predictions: pd.DataFrame, subjects: Ints
    ) -> None:
        super().__init__(subjects)
        self._sizes, self._truth, self._predictions = sizes, truth, predictions

    def _by_image(self, table: pd.DataFrame) -> list[pd.DataFrame]:
        rows = table.groupby("image").indices
        return [table.iloc[rows.get(image, [])] for image in self._chosen]

    @property
    def truth(self) -> list[pd.DataFrame]:
        """Each image's true instances: `label`, `x`, `y`, `width`, `height`, `area`, `crowd`."""
        return self._by_image(self._truth)

    @property
    def predictions(self) -> list[pd.DataFrame]:
        """Each image's predictions, with the same columns as `truth`, and `score`."""
        return self._by_image(self._predictions)

    def ious(self, kind: Literal["mask", "box"]) -> list[Floats]:
        """Return each image's `[true instances, predictions]` intersections over unions.

        Args:
            kind: Whether masks or boxes are compared.
        """
        sides = zip(self.truth, self.predictions, self.take(self._sizes).tolist(), strict=True)
        if kind == "box":
            return [masks.box_iou(annotations.boxes(t), annotations.boxes(p)) for t, p, _ in sides]
        if kind != "mask":
            raise ValueError(f'The kind must be "mask" or "box", not {kind!r}.')
        if self._truth["mask"].isna().any() or self._predictions["mask"].isna().any():
            raise ValueError('Some instances have no mask, so only ious("box") works.')
        return [masks.mask_iou(list(t["mask"]), list(p["mask"]), *size) for t, p, size in sides]
