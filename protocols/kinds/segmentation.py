"""Segmentation: finding people in each frame."""

from typing import ClassVar

from ...harness.execution.entrant import Entrant
from ...harness.metrics.scorecard import Scorecard
from ..material import Material
from ..split import Split
from .scene_kind import SceneKind, segmenting


class Segmentation(SceneKind):
    roles: ClassVar[tuple[str, ...]] = ("segmenter",)
    trains: ClassVar[tuple[str, ...]] = ("segmenter",)

    def evaluate(self, material: Material, split: Split, entrant: Entrant) -> Scorecard:
        from ...harness.metrics.segmentation import score_segmentation

        staged = self.tested(material, split)
        items = self.stills(material, staged)
        found = entrant.detections(segmenting(staged, items), items.index.tolist())
        return score_segmentation(items, staged.truth, found)
