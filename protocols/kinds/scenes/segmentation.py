"""Segmentation: finding people in each frame."""

from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from ....harness.execution.model_runner import ModelRunner
from ....harness.metrics.scorecard import Scorecard
from ....harness.results.misses import Miss, as_outcome
from ....harness.scenes import annotations, masks
from ....harness.scenes.frames import AnnotatedFrames
from ...dataset_view import DatasetView
from ...split import Split
from ..misses import worst_probes
from .miss_pictures import MOST_SCENES, scene_panel
from .scene_kind import SceneKind, segmentation_request

if TYPE_CHECKING:
    from ...scene_split import SceneSplit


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
        misses = [
            _miss(scene_split, int(frames.item[place]), int(frames.frame[place]), counted)
            for place in worst_probes(card.outcomes["credit"], MOST_SCENES)
        ]
        card.outcomes |= as_outcome(misses)
        return card


def _miss(scene_split: "SceneSplit", item: int, frame: int, counted: pd.DataFrame) -> Miss:
    """Show a frame with a wrong count. A person is missed if no box is matched with theirs."""
    from scipy.optimize import linear_sum_assignment

    truth = scene_split.scenes.truth([item])
    truth = truth[truth["frame"] == frame].reset_index(drop=True)
    found = counted[(counted["item"] == item) & (counted["frame"] == frame)]
    people, guesses = annotations.people(truth), found[found["label"] == annotations.PERSON]
    overlaps = masks.box_iou(annotations.boxes(people), annotations.boxes(guesses)) >= 0.5
    rows, columns = linear_sum_assignment(overlaps, maximize=True)
    missed = people.index.difference(people.index[rows[overlaps[rows, columns]]])
    panel = scene_panel(
        scene_split, item, frame, truth.assign(missed=truth.index.isin(missed)), found
    )
    note = f"People in the truth: {len(people):,}. Found: {len(guesses):,}."
    name = str(scene_split.items.at[item, "name"])
    return Miss(name, "count", 0.0, [panel], note if len(people) else "The count is wrong.")
