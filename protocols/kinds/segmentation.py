"""Segmentation: finding people in each frame."""

from typing import ClassVar

from ...harness.execution.model_runner import ModelRunner
from ...harness.metrics.scorecard import Scorecard
from ...harness.results.misses import Miss, as_outcome
from ...harness.scenes.frames import AnnotatedFrames
from ..dataset_view import DatasetView
from ..split import Split
from .missed_scenes import MOST_SCENES, scene_panel
from .missed_walks import worst
from .scene_kind import SceneKind, segmenting


class Segmentation(SceneKind):
    roles: ClassVar[tuple[str, ...]] = ("segmenter",)
    trains: ClassVar[tuple[str, ...]] = ("segmenter",)

    def evaluate(self, material: DatasetView, split: Split, entrant: ModelRunner) -> Scorecard:
        from ...harness.metrics.detection.average_precision import CONFIDENT, score_segmentation

        staged = self.tested(material, split)
        items = self.stills(material, staged)
        found = entrant.detections(segmenting(staged, items), items.index.tolist())
        card = score_segmentation(items, staged.truth, found)
        frames, counted = AnnotatedFrames(items), found[found["score"] >= CONFIDENT]
        misses = []
        for place in worst(card.outcomes["credit"], MOST_SCENES):
            scene = scene_panel(staged, int(frames.item[place]), counted, int(frames.frame[place]))
            misses.append(Miss(scene.name, "count", 0.0, [scene], "The count of people is wrong."))
        card.outcomes |= as_outcome(misses)
        return card
