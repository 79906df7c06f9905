"""Scoring an entrant's predictions against the key, with the same code as `submit`."""

import math
from dataclasses import dataclass

import numpy as np

from ...harness.arrays import Bools, Ints
from ...harness.data.walk_names import walk_names
from ...harness.metrics.identification import cmc_map
from ...harness.metrics.identification.chance import RandomRanking
from ...harness.metrics.identification.matching import Matches
from ...harness.metrics.scorecard import Scorecard
from ...harness.metrics.statistics.intervals import Estimate
from ..kinds.walks.search import search
from .key import CompetitionKey
from .predictions import REST_ROW, Predictions, RankedLists

PUBLIC_DIGITS = 3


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


def public_scorecard(card: Scorecard) -> Scorecard:
    """Return only a scorecard's headline, rounded, which is safe to publish.

    Outcomes, sums by subject and cells all reveal labels. So would a score's last digits, since
    an entrant can use ties to give each probe a different weight.
    """
    public = Scorecard([], card.headline)
    for name in card.headline:
        public.add(name, _rounded(card.metrics[name]), card.scales[name])
        public.chance[name] = round(card.chance[name], PUBLIC_DIGITS)
    rows = {name.partition("/")[2] or "all": [name] for name in card.headline}
    public.add_table("Identification", ["rank-1"], rows)
    public.notes.append("These are the public probes. Their scores are rounded to 0.1 point.")
    return public


def _rounded(exact: Estimate) -> Estimate:
    """Round the interval outwards, so that it still covers and never has zero width."""
    value, step = round(exact.value, PUBLIC_DIGITS), 10**PUBLIC_DIGITS
    if exact.low is None or exact.high is None:
        return Estimate(value)
    return Estimate(value, math.floor(exact.low * step) / step, math.ceil(exact.high * step) / step)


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
