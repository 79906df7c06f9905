"""Segmentation: finding people in each frame."""

from typing import ClassVar

from ....harness.execution.model_runner import ModelRunner
from ....harness.metrics.scorecard import Scorecard
from ....harness.results.misses import Miss, as_outcome
from ....harness.scenes.frames import AnnotatedFrames
from ...dataset_view import DatasetView
from ...split import Split
from ..misses import worst_probes
from .miss_pictures import MOST_SCENES, scene_panel
from .scene_kind import SceneKind, segmentation_request


class Segmentation(SceneKind):
    """Scores a segmenter by the average precision of its masks and boxes."""

    roles: ClassVar[tuple[str, ...]] = ("segmenter",)
    trained_roles: ClassVar[tuple[str, ...]] = ("segmenter",)

    def evaluate(self, data: DatasetView, split: Split, model: ModelRunner) -> Scorecard:
        from ....harness.metrics.detection.average_precision import CONFIDENT, score_segmentation

        scene_split = self.test_scenes(data, split)
        items = self.annotated_items(data, scene_split)
        found = model.detections(segmentation_request(scene_split, items), items.index.tolist())
        card = score_segmentation(items, scene_split.truth, found)
        frames, counted = AnnotatedFrames(items), found[found["score"] >= CONFIDENT]
        misses = []
        for place in worst_probes(card.outcomes["credit"], MOST_SCENES):
            scene = scene_panel(
                scene_split, int(frames.item[place]), counted, int(frames.frame[place])
            )
            misses.append(Miss(scene.name, "count", 0.0, [scene], "The count of people is wrong."))
        card.outcomes |= as_outcome(misses)
        return card
