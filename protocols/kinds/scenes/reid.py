"""Re-identification: telling people apart by their appearance, from their true crops."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from ....harness.arrays import Floats, Ints
from ....harness.execution.messages import ClipRequest
from ....harness.execution.model_runner import ModelRunner
from ....harness.hashing import fingerprint
from ....harness.metrics.distances.distance import spans
from ....harness.metrics.identification import reid
from ....harness.metrics.identification.chance import RandomRanking
from ....harness.metrics.identification.matching import Matches
from ....harness.metrics.plugins.trials import GallerySearch, RankingTrials
from ....harness.metrics.scorecard import Chart, Scorecard, metric_name
from ....harness.plugin.traits import Traits
from ....harness.results.misses import Miss, Panel, as_outcome
from ....harness.scenes import annotations
from ...dataset_view import DatasetView
from ...selection import Selection
from ...split import InapplicableError, Split
from ..kind import encode_labels
from ..misses import PROBE, match_panels, worst_probes
from .miss_pictures import MOST_SCENES, crop_pictures
from .scene_kind import SceneKind, clip_request, instances, require_tracker_method

if TYPE_CHECKING:
    from ...scene_split import SceneSplit

RANKS = (1, 2, 3, 4, 5, 10, 20)
_PAIRS_A_CALL = 2**22
_FORMS = {
    "first-frame": "the gallery is the people in a clip's first frame",
    "market": "the gallery has many crops of each person, as in Market-1501",
    "single-shot": "the gallery has one crop of each person",
}

Distances = Callable[[Ints, Ints], Floats]


class RankedQueries(NamedTuple):
    """The matches of some queries in a gallery. Both are rows of the table of crops."""

    form: str
    queries: Ints
    gallery: Ints
    matches: Matches
    cameras: Any = None

    def in_crops(self) -> Matches:
        """Return the matches with `nearest` as rows of the crops, not places in the gallery."""
        nearest = self.matches.nearest
        return replace(self.matches, nearest=np.where(nearest < 0, -1, self.gallery[nearest]))

    def at_random(self, people: Ints, metric: str) -> Floats:
        """Return each query's expected credit for a random order of the gallery."""
        if self.form == "single-shot" and metric != "map":  # Each person has one crop.
            others = np.full(len(self.queries), len(np.unique(people[self.gallery])) - 1)
            return RandomRanking(self.matches.enrolled.astype(int), others).credit(metric)
        rows = np.concatenate([self.queries, self.gallery])
        cameras = None if self.cameras is None else pd.factorize(np.concatenate(self.cameras))[0]
        queries, gallery = np.split(np.arange(len(rows)), [len(self.queries)])
        return RandomRanking.of(queries, gallery, people[rows], cameras).credit(metric)

    def credit(self) -> Floats:
        return np.where(self.matches.enrolled, self.matches.cmc[:, 0], np.nan)


class Reid(SceneKind):
    """Scores a tracker's `describe` method by CMC and mAP.

    Attributes:
        gallery: For a data set of crops, the ones to match with. Without it, people are matched
            within each clip.
        every: The step between the annotated frames that are used.
    """

    roles: ClassVar[tuple[str, ...]] = ("tracker",)
    trained_roles: ClassVar[tuple[str, ...]] = ("segmenter", "tracker")

    gallery: Selection | None = None
    every: int = Field(default=5, ge=1)

    def roles_used(self, roles: Mapping[str, Traits]) -> list[str]:
        used = super().roles_used(roles)
        require_tracker_method(roles, "describe")
        return used

    def test_scenes(self, data: DatasetView, split: Split) -> "SceneSplit":
        if self.gallery and data.composed:
            raise InapplicableError("a `gallery` is for a data set of crops, so leave it out")
        return self.scenes_of(data, split.test)

    def variant(
        self, data: DatasetView, split: Split, roles: Mapping[str, Traits]
    ) -> dict[str, Any]:
        variant = super().variant(data, split, roles)
        if not data.composed:
            scenes = self.test_scenes(data, split)
            if len(hidden := scenes.truth[scenes.truth["hidden"]]):
                names = _names(hidden.assign(person=scenes.appearances(hidden)))
                variant["hidden"] = fingerprint(sorted(names.tolist()))
        return variant

    def evaluate(self, data: DatasetView, split: Split, model: ModelRunner) -> Scorecard:
        scene_split = self.test_scenes(data, split)
        crops = crops_of(scene_split.truth[scene_split.truth["identity"] != ""], self.every)
        hidden = int(crops["hidden"].sum())
        crops = crops[~crops["hidden"]].reset_index(drop=True)
        if crops.empty:
            raise InapplicableError("its annotations don't say who is who")
        crops["person"] = scene_split.appearances(crops)
        distances = _crop_distances(model, scene_split, crops)
        if self.gallery:
            scored = list(_across_cameras(data.table("scene"), split, crops, distances))
        else:
            scored = list(_within_clips(crops, distances))
        people, names = encode_labels(crops["person"])
        card = Scorecard(names)
        if hidden:
            card.notes.append(
                f"The scores leave out {hidden:,} of the {hidden + len(crops):,} crops, "
                "whose person is wholly hidden."
            )
        lines, outcomes = {}, []
        for form in dict.fromkeys(each.form for each in scored):
            own = [each for each in scored if each.form == form]
            queries = np.concatenate([each.queries for each in own])
            matches = [each.matches for each in own]
            ranks = [rank for rank in RANKS if rank <= matches[0].cmc.shape[1]]
            if line := reid.add_reid(card, form, matches, people[queries], ranks):
                enrolled = np.concatenate([each.enrolled for each in matches]) * 1.0
                for metric in (*(f"rank{rank}" for rank in ranks), "map"):
                    guessed = np.concatenate([each.at_random(people, metric) for each in own])
                    card.add_chance(metric_name(metric, form), guessed, enrolled)
                lines[form] = [(float(rank), rate) for rank, rate in line]
                if form != "single-shot":  # Its CMC is a mean over many galleries.
                    searches = [GallerySearch(e.queries, e.gallery, e.in_crops()) for e in own]
                    trials = RankingTrials(searches, people, walks=crops)
                    card.trials[form] = trials[trials.enrolled]
                credit = [each.credit() for each in own]
                outcomes.append(crops.iloc[queries].assign(set=form, credit=np.concatenate(credit)))
            if skipped := sum(int((~each.enrolled).sum()) for each in matches):
                card.notes.append(
                    f"The {form} scores leave out {skipped:,} of the {len(queries):,} queries, "
                    "which have no true match in their gallery."
                )
        if not lines:
            raise InapplicableError("nobody in this data is seen twice beside someone else")
        _finish_card(card, lines, pd.concat(outcomes))
        card.define(_FORMS)
        ranked = [each for each in scored if each.form == next(iter(lines))]
        card.outcomes |= as_outcome(_misses(scene_split, crops, ranked, distances))
        return card


def crops_of(truth: pd.DataFrame, every: int) -> pd.DataFrame:
    """Return the people in each clip's first annotated frame, and in every `every`th after it."""
    people = annotations.people(truth)
    steps = people.groupby("item")["frame"].rank(method="dense") - 1
    # From left to right, so that a crop's place says nothing of who it is.
    return people[steps % every == 0].sort_values(["item", "frame", "x", "y"], ignore_index=True)


def description_request(scene_split: "SceneSplit", crops: pd.DataFrame) -> ClipRequest:
    """Ask for a description of each row of `crops_of`, in that order."""
    blank = np.zeros(len(crops), np.int64)
    wanted: dict[int, list[Any]] = {}
    for (item, _), truth in sorted(instances(crops, blank, blank), key=lambda pair: pair[0]):
        wanted.setdefault(int(item), []).append(truth)
    return clip_request("tracker", scene_split, scene_split.items.loc[list(wanted)], crops=wanted)


def _crop_distances(
    model: ModelRunner, scene_split: "SceneSplit", crops: pd.DataFrame
) -> Distances:
    """Ask for the crops' descriptions, and return a function that compares rows of them."""
    outputs = model.outputs(description_request(scene_split, crops))
    described, similarity = outputs.read()[:, 0], outputs.similarity
    assert similarity

    def distances(queries: Ints, gallery: Ints) -> Floats:
        blocks = spans(len(queries), max(1, _PAIRS_A_CALL // len(gallery)))
        return -np.concatenate(
            [similarity(described[queries[b]], described[gallery]) for b in blocks]
        )

    return distances


def _across_cameras(
    items: pd.DataFrame, split: Split, crops: pd.DataFrame, distances: Distances
) -> Iterator[RankedQueries]:
    queries, gallery = (
        np.flatnonzero(crops["item"].isin(side)) for side in (split.probes, split.gallery)
    )
    cameras = crops["item"].map(items["camera"]).to_numpy()
    sides = (cameras[queries], cameras[gallery]) if (cameras != "").all() else None
    yield from _both_forms(crops, queries, gallery, distances, sides)


def _within_clips(crops: pd.DataFrame, distances: Distances) -> Iterator[RankedQueries]:
    people = crops["person"].to_numpy()
    tracks = crops.groupby(["item", "identity"])["frame"]
    # A clip has one camera, so the two halves of each track act as two cameras.
    later = (tracks.rank() > (tracks.transform("size") + 1) // 2).to_numpy()
    for rows in map(np.asarray, crops.groupby("item").indices.values()):
        queries, gallery = rows[later[rows]], rows[~later[rows]]
        if len(queries):
            yield from _both_forms(crops, queries, gallery, distances, None)
    for queries, gallery in reid.first_frame_splits(crops):
        matches = reid.first_frame(distances(queries, gallery), people[queries], people[gallery])
        yield RankedQueries("first-frame", queries, gallery, matches)


def _both_forms(
    crops: pd.DataFrame, queries: Ints, gallery: Ints, distances: Distances, cameras: Any
) -> Iterator[RankedQueries]:
    """Yield the matches under Market-1501's rules, and with one gallery crop a person."""
    people = crops["person"].to_numpy()
    if len(queries) and len(set(people[gallery])) > 1:  # One person would always be matched.
        known = distances(queries, gallery), people[queries], people[gallery]
        for form, match in (("market", reid.market), ("single-shot", reid.single_shot)):
            yield RankedQueries(form, queries, gallery, match(*known, cameras=cameras), cameras)


def _names(crops: pd.DataFrame) -> NDArray[np.str_]:
    return (crops["person"] + "#" + crops["frame"].astype("str")).to_numpy(str)


def _misses(
    scene_split: "SceneSplit",
    crops: pd.DataFrame,
    scored: list[RankedQueries],
    distances: Distances,
) -> list[Miss]:
    people, names = crops["person"].to_numpy(), _names(crops)
    credit = np.concatenate([each.credit() for each in scored])
    places = [(each, place) for each in scored for place in range(len(each.queries))]
    triples = {}
    for chosen in worst_probes(credit, MOST_SCENES):
        each, place = places[chosen]
        query, winner = each.queries[place], each.gallery[each.matches.nearest[place]]
        same = people[each.gallery] == people[query]
        own = each.gallery[
            same & (each.cameras is None or each.cameras[1] != each.cameras[0][place])
        ]
        true = own[distances(np.array([query]), own).argmin()]
        triples[chosen] = query, true, winner if people[winner] != people[query] else None
    rows = [row for triple in triples.values() for row in triple if row is not None]
    pictures = crop_pictures(scene_split, crops, rows)

    def panel(role: str, row: int) -> Panel:
        return Panel(role, str(names[row]), pictures[row])

    return [
        Miss(str(names[query]), scored[0].form, credit[at], [panel(PROBE, query), *others], note)
        for at, (query, true, impostor) in triples.items()
        for others, note in [match_panels(true, impostor, panel)]
    ]


def _finish_card(
    card: Scorecard, lines: dict[str, list[tuple[float, float]]], outcomes: pd.DataFrame
) -> None:
    """Add the table, the chart, the headline and the outcomes."""
    metrics = {f"rank{rank}": f"rank-{rank}" for rank in RANKS} | {"map": "mAP"}
    rows = {form: [metric_name(metric, form) for metric in metrics] for form in lines}
    card.add_table("Re-identification", list(metrics.values()), rows)
    card.charts.append(Chart("cmc", "CMC", "rank", "identification rate", lines))
    card.headline = [*(f"rank1/{form}" for form in lines), f"map/{next(iter(lines))}"]
    card.outcomes = {
        "probe": _names(outcomes),
        "set": outcomes["set"].to_numpy(str),
        "credit": outcomes["credit"].to_numpy(),
    }
