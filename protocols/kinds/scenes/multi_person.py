"""Recognising people who walk together, and measuring what each stage loses.

The same people are scored from better masks to worse, so each step down has one cause:

    whole      their true masks, as if they walked alone
    visible    less what the others hide                         occlusion
    segmented  the submission's masks, given to the right people   segmentation
    tracked    the submission's own tracks                         identity switches

In the last two, the gallery goes through the submission's tracker too.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from ....harness.arrays import Floats, Ints
from ....harness.data.hidden import HIDDEN
from ....harness.data.walk_names import walk_names
from ....harness.errors import GaitbenchError
from ....harness.execution.messages import AnyTraining, Request, Training, Walks
from ....harness.execution.model_runner import ModelRunner
from ....harness.metrics.classification.precision_recall import votes
from ....harness.metrics.distances.distance import Distance
from ....harness.metrics.scale import ERROR_RATE
from ....harness.metrics.scorecard import Scorecard
from ....harness.metrics.statistics.intervals import rate
from ....harness.plugin.traits import Traits
from ....harness.results.misses import Miss, Panel, as_outcome, keep_walk
from ...dataset_view import Composition, DatasetView, Unit
from ...selection import Selection
from ...split import Split
from ..kind import check_gallery, encode_labels
from ..misses import PROBE, match_panels, nearest_of, worst_probes
from .miss_pictures import MOST_SCENES, person_panels
from .scene_kind import SceneKind, tracks_of
from .stage_scores import stage_scorecard

if TYPE_CHECKING:
    from ...scene_split import Masks, SceneSplit, TakenWalks


END_TO_END_VERSION = 2
"""Part of the identity of boards with a tracker. In version 1, true masks could enrol people."""

ExplainMiss = Callable[[str, int], tuple[list[Panel], str]]
"""From a data set's name and a probe's row, to the panels to show next to it, and a note."""


class Gallery(NamedTuple):
    """The walks that enrol people at one stage, as rows of `source`."""

    source: Walks
    rows: Ints

    @classmethod
    def of(cls, taken: "TakenWalks") -> "Gallery":
        return cls(taken, np.arange(len(taken.held)))

    @property
    def subjects(self) -> "pd.Series[str]":
        return self.source.walks["subject"].iloc[self.rows]

    def training(self) -> Training:
        """Return it as a classifier's training data, which is how a classifier enrols people."""
        return Training(self.source, self.rows, *encode_labels(self.subjects))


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

    def gallery_scenes(self, data: DatasetView, split: Split) -> "SceneSplit":
        """Return the clips that show the gallery's people to a tracker."""
        alone = Composition(self.seed, (1,), ("apart",))
        return data.staged(self.unit, split.gallery, alone)

    def true_gallery(
        self, data: DatasetView, split: Split, masks: "Masks", height: int, *, hidden: bool = False
    ) -> Gallery:
        """Return the gallery for probes with these true masks."""
        return Gallery(data.walks_with(height, (HIDDEN,) if hidden else ()), split.gallery)

    def variant(
        self, data: DatasetView, split: Split, roles: Mapping[str, Traits]
    ) -> dict[str, Any]:
        end_to_end = "tracker" in self.roles_used(roles)
        version = {"end_to_end": END_TO_END_VERSION} if end_to_end else {}
        return super().variant(data, split, roles) | version

    def training(
        self, data: DatasetView, split: Split, role: str, height: int
    ) -> AnyTraining | None:
        if role != "classifier":
            if self.closed and self.train is None:
                split = replace(split, train=split.gallery)
            return super().training(data, split, role, height)
        return self.true_gallery(data, split, "visible", height).training()

    def evaluate(self, data: DatasetView, split: Split, model: ModelRunner) -> Scorecard:
        role, *tracker = self.roles_used(model.roles)
        traits, tested = model.roles[role], self.test_scenes(data, split)
        height, hidden = traits.size[0], HIDDEN in traits.inputs
        probes: dict[str, TakenWalks] = {}
        galleries: dict[str, Gallery] = {}
        for masks in tested.true_masks:
            probes[masks] = tested.true_walks(masks, height, hidden=hidden)
            enrols = masks if role == "recognizer" else "visible"  # One fit serves both stages.
            galleries[masks] = self.true_gallery(data, split, enrols, height, hidden=hidden)
        tracks = None
        if tracker:
            filmed = self.gallery_scenes(data, split)
            tracks = _tracks(model, tested)
            probes |= _own_walks(tested, tracks, traits)
            enrolled = _own_walks(filmed, _tracks(model, filmed), traits, enrolling=True)
            galleries |= {stage: Gallery.of(taken) for stage, taken in enrolled.items()}
        credits: dict[str, Floats] = {}
        for stage, taken in probes.items():
            # Someone who gives no walk, for being hidden or missed, is an error.
            credits[stage], gallery = np.zeros(len(tested.people)), galleries[stage]
            explain: ExplainMiss = _too_few_enrolled
            if not taken.held or gallery.subjects.nunique() < 2:  # A match would mean nothing.
                continue
            if role == "recognizer":
                credit, explain = _matched(model, taken, gallery, stage)
            else:
                credit, explain = _classified(model.fitted(role, gallery.training()), taken, stage)
            credits[stage][taken.present] = credit
        chance: dict[str, Floats] = {
            masks: _at_random(len(tested.people), probes[masks], galleries[masks])
            for masks in tested.true_masks
        }
        card = stage_scorecard(tested.people, credits, chance)
        card.outcomes |= as_outcome(list(_misses(tested, probes, credits, tracks, explain)))
        if tracker:
            missed, subjects = _missed(tested, probes["tracked"])
            card.add_rate("missed", missed, np.ones(len(missed)), subjects, ERROR_RATE)
            # The gallery may have other subjects than the card, so this has no paired test.
            missed, subjects = _missed(filmed, enrolled["tracked"])
            walks = np.bincount(subjects)
            share = rate(np.bincount(subjects, missed).astype(float), walks.astype(float), walks)
            card.add("missed-gallery", share, ERROR_RATE)
            rows = {"probes": ["missed"], "gallery walks": ["missed-gallery"]}
            card.add_table("People with no track", ["share"], rows)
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

    def true_gallery(
        self, data: DatasetView, split: Split, masks: "Masks", height: int, *, hidden: bool = False
    ) -> Gallery:
        return Gallery.of(self.gallery_scenes(data, split).true_walks(masks, height, hidden=hidden))


def _tracks(model: ModelRunner, scene_split: "SceneSplit") -> pd.DataFrame:
    found = tracks_of(model, scene_split, scene_split.items)
    if found["mask"].isna().any():
        raise GaitbenchError("The tracker gave boxes alone, and recognition needs its `masks`.")
    return found


def _own_walks(
    scene_split: "SceneSplit", found: pd.DataFrame, traits: Traits, *, enrolling: bool = False
) -> dict[str, "TakenWalks"]:
    """Return the people's walks at the two stages that use the submission's tracks.

    An operator who enrols someone alone knows that one person is in view, and nothing more. So no
    truth chooses the masks of such a clip.
    """
    from ....harness.metrics.tracking import relabelling

    items, people, height = scene_split.items, scene_split.people, traits.size[0]
    single = items.index[(items["walkers"].astype(int) == 1) & enrolling]
    is_alone = found["item"].isin(single)
    alone, together = relabelling.by_size(people, found[is_alone]), found[~is_alone]
    if together.empty:
        return dict.fromkeys(("segmented", "tracked"), scene_split.walks_from(alone, height))
    in_view = together if HIDDEN in traits.inputs else None
    stages = {
        "segmented": relabelling.by_frame(items, scene_split.truth, together),
        "tracked": relabelling.by_track(scene_split.truth, together),
    }
    return {
        stage: scene_split.walks_from(pd.concat([alone, named]), height, in_view)
        for stage, named in stages.items()
    }


def _missed(scene_split: "SceneSplit", taken: "TakenWalks") -> tuple[Floats, Ints]:
    """Return 1 for each person who gave no walk and else 0, and each person's subject."""
    missed = np.ones(len(scene_split.people))
    missed[taken.present] = 0
    return missed, encode_labels(scene_split.people["subject"])[0]


def _at_random(people: int, probes: "TakenWalks", gallery: Gallery) -> Floats:
    """Return each person's mean credit if a gallery walk is picked at random."""
    credit, shares = np.zeros(people), gallery.subjects.value_counts(normalize=True).to_dict()
    if probes.held and gallery.subjects.nunique() > 1:
        credit[probes.present] = [shares.get(name, 0) for name in probes.walks["subject"]]
    return credit


def _matched(
    model: ModelRunner, probes: "TakenWalks", gallery: Gallery, stage: str
) -> tuple[Floats, ExplainMiss]:
    """Return each probe's rank-1 credit from a recognizer, and a way to explain a miss."""
    count, (source, rows) = len(probes.held), gallery
    names = pd.concat([probes.walks["subject"], gallery.subjects])
    enrolled = model.outputs(Request("recognizer", None, source, rows), "gallery").read()
    asked = model.outputs(Request("recognizer", None, probes, np.arange(count)), f"{stage} masks")
    embeddings, subjects = np.concatenate([asked.read(), enrolled]), encode_labels(names)[0]
    asking, held = np.split(np.arange(len(names)), [count])
    matches = asked.space(embeddings).match(asking, held, subjects, max_rank=1)

    def explain(dataset: str, probe: int) -> tuple[list[Panel], str]:
        own, winner = held[subjects[held] == subjects[probe]], matches.nearest[probe]
        return match_panels(
            nearest_of(Distance(embeddings, asked.metric), probe, own),
            winner if subjects[winner] != subjects[probe] else None,
            lambda role, place: _saved_panel(dataset, role, source, rows[place - count]),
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
        item, identity = tested.people[["item", "identity"]].iloc[person]
        scene = person_panels(tested, int(item), identity, tracks)
        yield Miss(names[person], stage, float(credits[stage][person]), [*panels, *scene], note)
