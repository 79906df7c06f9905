"""Scoring an entrant's predictions against the key, with the same code as `submit`."""

from dataclasses import dataclass

import numpy as np

from ...harness.arrays import Bools, Ints
from ...harness.data.walk_names import walk_names
from ...harness.metrics.identification import cmc_map
from ...harness.metrics.identification.chance import RandomRanking
from ...harness.metrics.identification.matching import Matches
from ...harness.metrics.rounding import rounded_scorecard
from ...harness.metrics.scorecard import Scorecard
from ..kinds.walks.search import search
from .key import ALL, CompetitionKey
from .predictions import REST_ROW, Predictions, RankedLists


def grade(key: CompetitionKey, predictions: Predictions, part: str) -> Scorecard:
    """Return the full scorecard on a part's probes. It reveals their labels, so keep it private."""
    kind, (subjects, names) = key.kind.model_copy(update={"retrieval": False}), key.subjects
    found = search(
        _PredictionMatcher(key, predictions),
        key.part(part).pairings,
        subjects,
        key.grid,
        cameras=kind.cameras(key.table),
        max_rank=key.rules.ranks,
    )
    card, found = kind.summary(found, key.grid, subjects, names)
    card.outcomes = kind.outcomes(found, key.grid, np.array(walk_names(key.table)))
    return card


def public_scorecard(card: Scorecard, part: str) -> Scorecard:
    """Return the little of a part's scorecard that is safe to publish."""
    public = rounded_scorecard(card)
    rows = {name.partition("/")[2] or "all": [name] for name in card.headline}
    public.add_table("Identification", ["rank-1"], rows)
    probes = "all the" if part == ALL else f"the {part}"
    public.notes.append(f"These are {probes} probes. Their scores are rounded to 0.1 point.")
    return public


@dataclass(frozen=True)
class _PredictionMatcher:
    """A `Matcher` that looks ranks up in an entrant's predictions."""

    key: CompetitionKey
    predictions: Predictions

    def match(
        self,
        probe_rows: Ints,
        gallery_rows: Ints,
        subjects: Ints,
        *,
        max_rank: int,
        cameras: Ints | None,
        **unused: object,
    ) -> Matches:
        probes, gallery = probe_rows, gallery_rows
        count, lists = len(probes), self.predictions.galleries[self.key.gallery_id(gallery)]
        asked = np.isin(lists.probe, probes)
        rows, cell, walk = (column[asked] for column in lists)
        rest = walk == REST_ROW
        same = ~rest & (subjects[walk] == subjects[rows])
        kept = ~same | (cameras is None or cameras[walk] != cameras[rows])
        lists = RankedLists(probes.searchsorted(rows[kept]), cell[kept], walk[kept])
        true, rest = same[kept], rest[kept]

        counts = RandomRanking.of(probes, gallery, subjects, cameras)
        matches, impostors = counts.true, counts.impostors

        def among(chosen: Bools) -> Ints:
            return np.bincount(lists.probe[chosen], minlength=count)

        # The cell that holds a probe's first true match: one that names it, or else the rest.
        first = np.full(count, np.inf)
        np.minimum.at(first, lists.probe[true | rest], lists.cell[true | rest])
        level = lists.cell == first[lists.probe]
        ahead = among(lists.cell < first[lists.probe])
        in_rest = among(level & rest) > 0
        tied = np.where(in_rest, impostors - ahead, among(level & ~true))
        hits = np.where(in_rest, matches, among(level & true))
        (ranked,) = np.nonzero(hits)
        ties = cmc_map.Ties(ranked, ahead[ranked], tied[ranked], hits[ranked])

        leading, places = np.unique(lists.probe, return_index=True)
        nearest = np.full(count, -1)
        nearest[leading] = lists.walk[places]
        unknown = np.full(count, np.nan)
        return Matches(matches > 0, cmc_map.cmc(ties, count, max_rank), nearest, unknown, unknown)
