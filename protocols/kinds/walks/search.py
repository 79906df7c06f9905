"""Matching probes with galleries, cell by cell."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from ....harness.arrays import Bools, Floats, Ints
from ....harness.metrics.identification.chance import RandomRanking
from ....harness.metrics.identification.matching import Matches
from ....harness.metrics.plugins.trials import GallerySearch, RankingTrials
from ....harness.metrics.verification.collectors import MatchCollector, ScoreCollector
from ...split import Pairing


class Matcher(Protocol):
    """Ranks a gallery for each probe, from embeddings, given distances or an entrant's lists."""

    def match(
        self,
        probe_rows: Ints,
        gallery_rows: Ints,
        subjects: Ints,
        *,
        max_rank: int,
        cameras: Ints | None,
        retrieval: bool,
        collector: MatchCollector | None,
    ) -> Matches: ...


@dataclass(frozen=True)
class Grid:
    """The cells of a protocol, such as each probe view against each gallery view.

    `rows` and `columns` are the labels. `row_of` and `column_of` hold each walk's index in them.
    """

    rows: list[str]
    columns: list[str]
    row_of: Ints
    column_of: Ints
    counted: Bools
    """`[rows, columns]`: the cells in the headline mean."""


@dataclass(frozen=True)
class SetMatches:
    """The matches of one probe set. Arrays are `[probes, gallery columns, ...]`."""

    probes: Ints
    rows: Ints
    defined: Bools
    """`[rows, columns]`: the cell has probes, and a gallery of two subjects or more."""
    enrolled: Bools
    cmc: Floats
    nearest: Ints
    ap: Floats
    inp: Floats
    at_random: RandomRanking
    searches: dict[int, GallerySearch] = field(default_factory=dict)
    """The same arrays for each gallery column that was searched, with its walks and ties."""

    def trials(
        self, subjects: Ints, cells: Bools, enrolled_only: bool, **measured: Any
    ) -> RankingTrials:
        """Return the trials in some cells. `measured` is passed on to `RankingTrials`."""
        codes = np.arange(cells.size).reshape(cells.shape)[self.rows][:, list(self.searches)]
        codes = codes.ravel("F")
        trials = RankingTrials(list(self.searches.values()), subjects, codes, **measured)
        return trials[cells.ravel()[codes] & (trials.enrolled | (not enrolled_only))]

    def weights(self, cells: Bools, enrolled_only: bool) -> Floats:
        """Return weights for the trials in some cells, so that every cell counts the same."""
        trials = (cells & self.defined)[self.rows] & (self.enrolled | (not enrolled_only))
        sizes = self.by_cell(trials.astype(float))
        weights: Floats = trials / np.maximum(sizes, 1)[self.rows]
        return weights

    def by_cell(self, values: Floats) -> Floats:
        """Return each cell's sum."""
        sums = np.zeros(self.defined.shape)
        np.add.at(sums, self.rows, values)
        return sums


def search(
    space: Matcher,
    pairings: Sequence[Pairing],
    subjects: Ints,
    grid: Grid,
    *,
    cameras: Ints | None,
    max_rank: int,
    retrieval: bool = False,
    collector: ScoreCollector | None = None,
) -> dict[str, SetMatches]:
    """Match each set that has probes. Sets with one gallery share a pass over it."""
    sharing: dict[bytes, list[Pairing]] = {}
    found = {}
    for pairing in pairings:
        if len(pairing.probes):
            sharing.setdefault(pairing.gallery.tobytes(), []).append(pairing)
            found[pairing.name] = _blank(pairing.probes, grid, max_rank)

    for sets in sharing.values():
        probes = np.unique(np.concatenate([pairing.probes for pairing in sets]))
        members = {pairing.name: np.isin(probes, pairing.probes) for pairing in sets}
        for column in range(len(grid.columns)):
            gallery = sets[0].gallery[grid.column_of[sets[0].gallery] == column]
            if len(np.unique(subjects[gallery])) < 2:
                continue  # A gallery of one person would score 100%.
            counted = grid.counted[grid.row_of[probes], column]
            shares = {name: member & counted for name, member in members.items()}
            matches = space.match(
                probes,
                gallery,
                subjects,
                max_rank=max_rank,
                cameras=cameras,
                retrieval=retrieval,
                collector=collector.of(shares) if collector else None,
            )
            counts = RandomRanking.of(probes, gallery, subjects, cameras)
            for name, member in members.items():
                _fill(found[name], column, gallery, matches, member)
                found[name].at_random.true[:, column] = counts.true[member]
                found[name].at_random.impostors[:, column] = counts.impostors[member]
    return found


def _fill(found: SetMatches, column: int, gallery: Ints, matches: Matches, member: Bools) -> None:
    """Copy one set's part of a gallery's matches into that gallery's column."""
    found.defined[found.rows, column] = True
    views = {}
    for name in ("enrolled", "cmc", "nearest", "ap", "inp"):
        views[name] = getattr(found, name)[:, column]
        views[name][:] = getattr(matches, name)[member]
    ties = matches.ties.of_probes(member) if matches.ties else None
    found.searches[column] = GallerySearch(found.probes, gallery, Matches(**views, ties=ties))


def _blank(probes: Ints, grid: Grid, max_rank: int) -> SetMatches:
    shape = (len(probes), len(grid.columns))
    return SetMatches(
        probes,
        grid.row_of[probes],
        defined=np.zeros(grid.counted.shape, dtype=bool),
        enrolled=np.zeros(shape, dtype=bool),
        cmc=np.zeros((*shape, max_rank)),
        nearest=np.full(shape, -1, dtype=np.int32),
        ap=np.zeros(shape),
        inp=np.zeros(shape),
        at_random=RandomRanking(*np.zeros((2, *shape), np.int64)),
    )
