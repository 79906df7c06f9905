"""Recognising people who walk together, and measuring what each stage loses.

The same people are scored from better masks to worse, so each step down has one cause:

    whole      their true masks, as if they walked alone
    visible    less what the others hide                         occlusion
    segmented  the submission's masks, given to the right people   segmentation
    tracked    the submission's own tracks                         identity switches
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from ....harness.arrays import Floats
from ....harness.data.walk_names import walk_names
from ....harness.errors import GaitbenchError
from ....harness.execution.messages import AnyTraining, Request, Training, Walks
from ....harness.execution.model_runner import ModelRunner
from ....harness.metrics.classification.precision_recall import votes
from ....harness.metrics.distances.distance import Distance
from ....harness.metrics.scale import ERROR_RATE
from ....harness.metrics.scorecard import Scorecard
from ....harness.plugin.traits import Traits
from ....harness.results.misses import Miss, Panel, as_outcome, keep_walk
from ...dataset_view import DatasetView, Unit
from ...selection import Selection
from ...split import Split
from ..kind import check_gallery, encode_labels
from ..misses import PROBE, match_panels, nearest_of, worst_probes
from .miss_pictures import MOST_SCENES, scene_panel
from .scene_kind import SceneKind, tracks_of
from .stage_scores import stage_scorecard

if TYPE_CHECKING:
    from ...scene_split import SceneSplit, TakenWalks


ExplainMiss = Callable[[str, int], tuple[list[Panel], str]]
"""From a data set's name and a probe's row, to the panels to show next to it, and a note."""


class SingleToMulti(SceneKind):
    """Recognises people in scenes, against a gallery of single walks from all views together.

    Attributes:
        gallery: The walks that people are matched with.
        closed: The gallery is also the training data: always for a classifier, and for the other
            classes if there is no `train`.
    """

    unit: ClassVar[Unit] = "walk"
    roles: ClassVar[tuple[str, ...]] = ("recognizer", "classifier")
    trained_roles: ClassVar[tuple[str, ...]] = ("segmenter", "tracker", "recognizer")

    gallery: Selection
    closed: bool = False

    def check(self, walks: pd.DataFrame, split: Split) -> None:
        super().check(walks, split)
        check_gallery(walks, split)

    def roles_used(self, roles: Mapping[str, Traits]) -> list[str]:
        tracks = "tracker" in roles and "track" in roles["tracker"].methods
        main = (
            ["classifier"] if self.closed and "classifier" in roles else super().roles_used(roles)
        )
        return [*main, "tracker"] if tracks else main

    def test_scenes(self, data: DatasetView, split: Split) -> "SceneSplit":
        return self.scenes_of(data, split.probes, limited=False)

    def gallery_scenes(self, data: DatasetView, split: Split) -> "SceneSplit | None":
        """Return the gallery's scenes, if it is made of scenes."""
        return None

    def variant(
        self, data: DatasetView, split: Split, roles: Mapping[str, Traits]
    ) -> dict[str, Any]:
        end_to_end = {"end_to_end": True} if "tracker" in self.roles_used(roles) else {}
        return super().variant(data, split, roles) | end_to_end

    def training(
        self, data: DatasetView, split: Split, role: str, height: int
    ) -> AnyTraining | None:
        if role != "classifier":
            if self.closed and self.train is None:
                split = replace(split, train=split.gallery)
            return super().training(data, split, role, height)
        # A classifier enrols people by being trained on them.
        walks, rows = data.walks(height), split.gallery
        if enrolled := self.gallery_scenes(data, split):
            walks = enrolled.true_walks("visible", height)
            rows = np.arange(len(walks.walks))
        return Training(walks, rows, *encode_labels(walks.walks["subject"].iloc[rows]))

    def evaluate(self, data: DatasetView, split: Split, model: ModelRunner) -> Scorecard:
        role, *tracker = self.roles_used(model.roles)
        height = model.roles[role].size[0]
        tested, enrolled = self.test_scenes(data, split), self.gallery_scenes(data, split)
        probes, tracks = _stages(model, tested, height, bool(tracker))
        galleries: dict[str, TakenWalks] = {}
        if enrolled and role == "recognizer":
            galleries, _ = _stages(model, enrolled, height, bool(tracker))
        credits: dict[str, Floats] = {}
        explain: ExplainMiss = _too_few_enrolled
        for stage, taken in probes.items():
            # Someone who gives no walk, for being hidden or missed, is an error.
            credits[stage] = np.zeros(len(tested.people))
            if not taken.held:
                continue
            if role == "classifier":
                credit, explain = _classified(model, taken, stage)
            elif gallery := galleries.get(stage):
                rows = np.arange(len(gallery.held))
                credit, explain = _matched(model, taken, gallery, rows, stage)
            else:
                singles = data.walks(height)
                credit, explain = _matched(model, taken, singles, split.gallery, stage)
            credits[stage][taken.present] = credit
        card = stage_scorecard(tested.people, credits)
        card.outcomes |= as_outcome(list(_misses(tested, probes, credits, tracks, explain)))
        if tracker:
            missed = ~np.isin(np.arange(len(tested.people)), probes["tracked"].present)
            subjects = encode_labels(tested.people["subject"])[0]
            card.add_rate("missed", missed * 1.0, np.ones(len(missed)), subjects, ERROR_RATE)
            card.add_table("People with no track", ["share"], {"missed": ["missed"]})
        if left_out := len(split.probes) - len(tested.people):
            card.notes.append(f"{left_out:,} probes are left out: nobody else shares their view.")
        known = data.table("walk")["subject"].iloc[split.gallery]
        if unenrolled := int((~tested.people["subject"].isin(known)).sum()):
            card.notes.append(
                f"{unenrolled:,} of the {len(tested.people):,} probes have no gallery walk of the "
                "same subject. They count as misses."
            )
        return card


class MultiToMulti(SingleToMulti):
    """As `SingleToMulti`, but the gallery's walks are composed into scenes too."""

    def gallery_scenes(self, data: DatasetView, split: Split) -> "SceneSplit":
        return self.scenes_of(data, split.gallery, limited=False)


def _stages(
    model: ModelRunner, scene_split: "SceneSplit", height: int, tracks: bool
) -> tuple[dict[str, "TakenWalks"], pd.DataFrame | None]:
    """Return the people's walks at each stage, and the tracks that the later ones come from."""
    found = None
    stages: dict[str, TakenWalks] = {
        m: scene_split.true_walks(m, height) for m in scene_split.true_masks
    }
    if tracks:
        from ....harness.metrics.tracking import relabelling

        found = tracks_of(model, scene_split, scene_split.items)
        if found["mask"].isna().any():
            raise GaitbenchError("The tracker gave boxes alone, and recognition needs its `masks`.")
        relabelled = relabelling.by_frame(scene_split.items, scene_split.truth, found)
        stages["segmented"] = scene_split.walks_from(relabelled, height)
        stages["tracked"] = scene_split.walks_from(
            relabelling.by_track(scene_split.truth, found), height
        )
    return stages, found


def _matched(
    model: ModelRunner, probes: "TakenWalks", gallery: Walks, rows: Any, stage: str
) -> tuple[Floats, ExplainMiss]:
    """Return each probe's rank-1 credit from a recognizer, and a way to explain a miss."""
    count = len(probes.held)
    names = pd.concat([probes.walks["subject"], gallery.walks["subject"].iloc[rows]])
    if names[count:].nunique() < 2:
        return np.zeros(
            count
        ), _too_few_enrolled  # So few were tracked that a match would mean nothing.
    enrolled = model.outputs(Request("recognizer", None, gallery, rows), "gallery").read()
    asked = model.outputs(Request("recognizer", None, probes, np.arange(count)), f"{stage} masks")
    embeddings, subjects = np.concatenate([asked.read(), enrolled]), encode_labels(names)[0]
    asking, held = np.split(np.arange(len(names)), [count])
    matches = asked.space(embeddings).match(asking, held, subjects, max_rank=1)

    def explain(dataset: str, probe: int) -> tuple[list[Panel], str]:
        own, winner = held[subjects[held] == subjects[probe]], matches.nearest[probe]
        return match_panels(
            nearest_of(Distance(embeddings, asked.metric), probe, own),
            winner if subjects[winner] != subjects[probe] else None,
            lambda role, place: _saved_panel(dataset, role, gallery, rows[place - count]),
        )

    return matches.cmc[:, 0], explain


def _classified(model: ModelRunner, probes: "TakenWalks", stage: str) -> tuple[Floats, ExplainMiss]:
    """Return each probe's credit from a classifier, and a way to explain a miss."""
    rows = np.arange(len(probes.held))
    scores = model.outputs(Request("classifier", None, probes, rows), f"{stage} masks").read()
    classes = list(model.trainings["classifier"].classes)
    truth = encode_labels(probes.walks["subject"], classes)[0]

    def explain(dataset: str, probe: int) -> tuple[list[Panel], str]:
        return [], f"Its highest score is for {classes[scores[probe].argmax()]}."

    return np.where(truth >= 0, votes(scores)[rows, truth], 0), explain


def _too_few_enrolled(dataset: str, probe: int) -> tuple[list[Panel], str]:
    return [], "Too few people were enrolled to match it with."


def _saved_panel(dataset: str, role: str, walks: Walks, row: int) -> Panel:
    """Save a walk's frames in the home, and return the panel that shows them."""
    (name,) = walk_names(walks.walks.iloc[[row]])
    return Panel(role, name, keep_walk(dataset, walks.packed([row])[0]))


def _misses(
    tested: "SceneSplit",
    probes: dict[str, "TakenWalks"],
    credits: dict[str, Floats],
    tracks: pd.DataFrame | None,
    explain: ExplainMiss,
) -> Iterator[Miss]:
    """Yield some of the people who are missed at the last stage, each with their scene."""
    *_, stage = credits
    taken, names = probes[stage], walk_names(tested.people)
    for person in worst_probes(credits[stage], MOST_SCENES):
        panels: list[Panel] = []
        note = "This person gives no walk: no track is theirs, or too little of them shows."
        for row in np.flatnonzero(taken.present == person).tolist():
            others, note = explain(tested.name, row)
            panels = [_saved_panel(tested.name, PROBE, taken, row), *others]
        scene = scene_panel(tested, int(tested.people["item"].iloc[person]), tracks)
        yield Miss(names[person], stage, float(credits[stage][person]), [*panels, scene], note)
