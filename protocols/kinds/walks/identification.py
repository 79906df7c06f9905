"""Identification: a probe's match is its nearest gallery walk."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import model_validator

from ....harness.arrays import Bools, Floats, Ints
from ....harness.data.walk_names import walk_names
from ....harness.execution.messages import Outputs
from ....harness.metrics.distances.distance import Distance
from ....harness.metrics.plugins.scoring import add_metric
from ....harness.metrics.plugins.trials import RankingTrials
from ....harness.metrics.scorecard import Chart, Matrix, Scorecard, cells, metric_name
from ....harness.metrics.verification.collectors import ScoreCollector
from ....harness.results.misses import Miss, as_outcome
from ...selection import Clauses, Selection, columns
from ...split import InapplicableError, Pairing, Split
from ..kind import MEAN, encode_labels
from ..misses import MOST_MISSES, PROBE, WalkPanels, match_panels, nearest_of, worst_probes
from .search import Grid, SetMatches, search
from .verification import add_verification
from .walk_kind import WalkKind

MAX_RANK = 20
RANKS = (5, 10, 20)


class Identification(WalkKind):
    """Finds each probe's subject in a gallery. It reports CMC, mAP and verification rates.

    Attributes:
        gallery: The walks that probes are matched with.
        galleries: Another gallery for some of the probe sets, by the set's name.
        per: A column such as `view`. Each pair of a probe label and a gallery label is scored as a
            cell, and the mean leaves out the cells whose labels are the same.
        mean_over: A column whose probe labels have equal weight, with one gallery for all.
        exclude_same: A column. Gallery walks with the probe's subject and label are ignored.
        unenrolled: Whether a probe whose subject has no gallery walk is a miss, or is skipped.
        retrieval: Whether to compute mAP and mINP, which are the slowest metrics.
    """

    gallery: Selection | None = None
    galleries: dict[str, Selection] = {}  # noqa: RUF012 (pydantic copies it)
    per: str | None = None
    mean_over: str | None = None
    exclude_same: str | None = None
    unenrolled: Literal["miss", "skip"] = "miss"
    retrieval: bool = True

    @model_validator(mode="after")
    def _check_sides(self) -> Self:
        if self.probe is None and not self.probes:
            raise ValueError("add `probe`, or `probes.NAME` for each of several sets")
        if strangers := self.galleries.keys() - self.probes.keys():
            raise ValueError(f"`galleries.{min(strangers)}` has no probe set of its name")
        if any(self.gallery_of(name) is None for name in self.probe_sets()):
            raise ValueError("add `gallery`")
        if self.per and self.mean_over:
            raise ValueError("give `per` or `mean_over`, not both")
        return self

    def columns(self) -> set[str]:
        return set(filter(None, (self.per, self.mean_over, self.exclude_same)))

    def gallery_of(self, name: str) -> Clauses | None:
        return self.galleries.get(name, self.gallery)

    def score(self, walks: pd.DataFrame, split: Split, outputs: Sequence[Outputs]) -> Scorecard:
        test = split.test
        pairings = [
            Pairing(p.name, np.searchsorted(test, p.gallery), np.searchsorted(test, p.probes))
            for p in split.pairings
        ]
        walks = walks.iloc[test]
        subjects, names = encode_labels(walks["subject"])
        grid = self.grid(walks, pairings)
        collector = ScoreCollector(subjects[np.searchsorted(test, split.gallery)])
        embeddings, metric = outputs[0].read(), outputs[0].metric
        space, cameras = outputs[0].space(embeddings), self.cameras(walks)
        found = search(
            space,
            pairings,
            subjects,
            grid,
            cameras=cameras,
            max_rank=MAX_RANK,
            retrieval=self.retrieval,
            collector=collector,
        )

        card, found = self.summary(found, grid, subjects, names)
        rank_all = partial(
            space.match, subjects=subjects, max_rank=1, cameras=cameras, retrieval=True
        )
        measured = {"walks": walks, "embeddings": embeddings, "rank_all": rank_all}
        for name, one in found.items():
            skip = self.unenrolled == "skip"
            card.trials[name] = one.trials(subjects, grid.counted, skip, **measured)
        if outputs[0].distances:
            card.notes.append("Its own distances rank each gallery apart, and set no threshold.")
        else:
            add_verification(card, collector, list(found))
        distance, most = Distance(embeddings, metric), MOST_MISSES // len(found)
        misses = self.misses(walks, pairings, found, grid, distance, most)
        card.outcomes = self.outcomes(found, grid, np.array(walk_names(walks)))
        card.outcomes |= as_outcome(list(misses))
        return card

    def summary(
        self, found: dict[str, SetMatches], grid: Grid, subjects: Ints, names: list[str]
    ) -> tuple[Scorecard, dict[str, SetMatches]]:
        """Return a scorecard of the metrics that need only ranks, and the sets that have one."""
        card = Scorecard(names)
        found = self.scorable(card, found, grid)
        for name, result in found.items():
            self._add_rates(card, name, result, grid, subjects)
            self._add_chance(card, name, result, grid)
        card.headline = self.add_headline(card, found, grid, subjects)
        self._add_tables(card, found, grid)
        return card, found

    def cameras(self, walks: pd.DataFrame) -> Ints | None:
        """Return each walk's code in the `exclude_same` column, if there is one."""
        return encode_labels(walks[self.exclude_same])[0] if self.exclude_same else None

    def grid(self, walks: pd.DataFrame, pairings: Sequence[Pairing]) -> Grid:
        """Return the cells: one for each pair of labels with `per`, or else one gallery."""
        one = np.zeros(len(walks), dtype=np.int64)
        split = Split(one[:0], list(pairings))
        if not self.per:
            labels = walks[self.mean_over] if self.mean_over else pd.Series("", walks.index)
            rows = encode_labels(labels.iloc[split.probes])[1]
            return Grid(
                rows, [""], encode_labels(labels, rows)[0], one, np.ones((len(rows), 1), bool)
            )
        labels = walks[self.per]
        rows = gallery = encode_labels(labels)[1]
        sides = [s for key, s in self.selections().items() if key.startswith(("gall", "probe"))]
        if any(self.per in columns(selection) for selection in sides):
            # The protocol chose each side's labels, so the other cells are not gaps.
            rows, gallery = (
                encode_labels(labels.iloc[side])[1] for side in (split.probes, split.gallery)
            )
        differ = np.array(rows)[:, None] != np.array(gallery)
        counted = differ if differ.any() else ~differ
        return Grid(
            rows,
            gallery,
            encode_labels(labels, rows)[0],
            encode_labels(labels, gallery)[0],
            counted,
        )

    def weights(self, found: SetMatches, grid: Grid) -> Floats:
        """Return the weights of the trials in a set's headline mean."""
        return found.weights(grid.counted, self.unenrolled == "skip")

    def scorable(
        self, card: Scorecard, found: dict[str, SetMatches], grid: Grid
    ) -> dict[str, SetMatches]:
        """Return the sets that have a score, and add a note for each missing set or cell."""
        kept = {}
        for name in self.probe_sets():
            metric = metric_name("rank1", name)
            if name not in found:
                card.notes.append(f"There is no {metric}: this data has no such probes.")
                continue
            covered = int((found[name].by_cell(self.weights(found[name], grid)) > 0).sum())
            reason = "no probes, or a gallery of fewer than two subjects"
            tried = found[name].weights(grid.counted, enrolled_only=False) > 0
            unenrolled = tried & ~found[name].enrolled
            if tried.any() and unenrolled.sum() == tried.sum():
                cause = self._no_match(f"None of its {len(tried):,} probes has a")
                card.notes.append(f"There is no {metric}. {cause}")
                continue
            if not covered:
                card.notes.append(f"There is no {metric}: each of its cells has {reason}.")
                continue
            kept[name] = found[name]
            if unenrolled.any():
                card.notes.append(self._unenrolled_note(metric, tried, unenrolled))
            if covered < grid.counted.sum():
                card.notes.append(
                    f"{metric} and its like cover {covered} of {grid.counted.sum()} cells. "
                    f"The others have {reason}."
                )
        if not kept:
            raise InapplicableError(" ".join(card.notes))
        return kept

    def _no_match(self, start: str) -> str:
        other = f" from another {self.exclude_same}" if self.exclude_same else ""
        return f"{start} gallery walk of the same subject{other}."

    def _unenrolled_note(self, metric: str, tried: Bools, unenrolled: Bools) -> str:
        """Count the probes that no model could match. Both arrays are `[probes, galleries]`."""
        probes = f"{unenrolled.any(axis=1).sum():,} of the {tried.any(axis=1).sum():,} probes"
        if tried.sum(axis=1).max() > 1:
            probes = f"{unenrolled.sum():,} of the {tried.sum():,} pairs of a probe and a gallery"
        counting = "They count as misses in it, and" if self.unenrolled == "miss" else "It and"
        cause = self._no_match(f"In {metric}, {probes} have no")
        return f"{cause} {counting} the metrics over enrolled probes leave them out."

    def add_headline(
        self, card: Scorecard, found: dict[str, SetMatches], grid: Grid, subjects: Ints
    ) -> list[str]:
        """Add the mean of the sets if it is defined, and return the headline's metrics."""
        names = list(found)
        if self.primary in found:
            names.sort(key=lambda name: name != self.primary)
        elif len(found) == len(self.probes) > 1:
            self.add_mean(card, metric_name("rank1", MEAN), list(found.values()), grid, subjects)
            names.insert(0, MEAN)
        return [metric_name("rank1", name) for name in names]

    def add_mean(
        self, card: Scorecard, name: str, sets: Sequence[SetMatches], grid: Grid, subjects: Ints
    ) -> None:
        """Add the unweighted mean of several sets' rank-1."""
        each = [self.weights(found, grid) for found in sets]
        weights = np.concatenate([weight / weight.sum() for weight in each])
        credit = np.concatenate([found.cmc[..., 0] for found in sets])
        card.add_rate(name, credit, weights, np.concatenate([subjects[f.probes] for f in sets]))
        card.add_chance(name, np.concatenate([f.at_random.credit("rank1") for f in sets]), weights)

    def outcomes(
        self, found: dict[str, SetMatches], grid: Grid, names: NDArray[Any]
    ) -> dict[str, NDArray[Any]]:
        """Return each probe's mean credit, and its credit and nearest walk in each gallery."""
        parts = []
        for name, result in found.items():
            credit = _mean_credit(result, self.weights(result, grid) > 0)
            parts.append(
                {
                    "probe": names[result.probes],
                    "set": np.full(len(credit), name),
                    "credit": credit,
                    "gallery_credit": result.cmc[..., 0].astype(np.float32),
                    "nearest": result.nearest,
                }
            )
        joined = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        return {**joined, "walks": names, "galleries": np.array(grid.columns)}

    def misses(
        self,
        walks: pd.DataFrame,
        pairings: Sequence[Pairing],
        found: dict[str, SetMatches],
        grid: Grid,
        distance: Distance,
        most: int,
    ) -> Iterator[Miss]:
        """Yield each set's worst probes, each with the closest view in which it was missed."""
        walk_panels, subjects, cameras = (
            WalkPanels(walks),
            encode_labels(walks["subject"])[0],
            self.cameras(walks),
        )
        galleries = {pairing.name: pairing.gallery for pairing in pairings}
        for name, result in found.items():
            counted, gallery = self.weights(result, grid) > 0, galleries[name]
            credit = _mean_credit(result, counted)
            for place in worst_probes(credit, most):
                probe = result.probes[place]
                wrong = np.flatnonzero(counted[place] & (result.cmc[place, :, 0] < 1))
                column = wrong[np.abs(wrong - result.rows[place]).argmin()]
                own = gallery[subjects[gallery] == subjects[probe]]
                own = own[grid.column_of[own] == column]
                own = own if cameras is None else own[cameras[own] != cameras[probe]]
                winner = result.nearest[place, column]
                impostor = winner if winner >= 0 and subjects[winner] != subjects[probe] else None
                others, note = match_panels(
                    nearest_of(distance, probe, own), impostor, walk_panels.panel
                )
                panels = [walk_panels.panel(PROBE, probe), *others]
                yield Miss(walk_panels.names[probe], name, float(credit[place]), panels, note)

    def _add_rates(
        self, card: Scorecard, name: str, found: SetMatches, grid: Grid, subjects: Ints
    ) -> None:
        def add(metric: str, trials: RankingTrials, label: str = "") -> None:
            add_metric(card, metric_name(metric, name, label), metric, trials)

        skip = self.unenrolled == "skip"
        trials = found.trials(subjects, grid.counted, skip)
        add("rank1", trials)
        add("rank1-enrolled", trials)
        uncounted = found.trials(subjects, ~grid.counted, skip)
        add_metric(card, metric_name(f"rank1-same-{self.per}", name), "rank1", uncounted)
        for rank in RANKS:
            if rank <= found.cmc.shape[-1]:
                add(f"rank{rank}", trials)
        if self.retrieval:
            add("map", trials)
            add("minp", trials)
        if len(grid.rows) > 1:
            rows = grid.row_of[trials.probes]
            for row, label in enumerate(grid.rows):
                add("rank1", trials[rows == row], label)

    def _add_chance(self, card: Scorecard, name: str, found: SetMatches, grid: Grid) -> None:
        """Add the chance level of each metric of `_add_rates`."""
        credit, weights = found.at_random.credit, self.weights(found, grid)
        enrolled, first = found.weights(grid.counted, enrolled_only=True), credit("rank1")
        same = found.weights(~grid.counted, self.unenrolled == "skip")
        rank1 = {"rank1": weights, "rank1-enrolled": enrolled, f"rank1-same-{self.per}": same}
        for metric, own in rank1.items():
            card.add_chance(metric_name(metric, name), first, own)
        others = {f"rank{rank}": weights for rank in RANKS} | {"map": enrolled, "minp": enrolled}
        for metric, own in others.items():
            card.add_chance(metric_name(metric, name), credit(metric), own)
        for row, label in enumerate(grid.rows if len(grid.rows) > 1 else []):
            probes = found.rows == row
            card.add_chance(metric_name("rank1", name, label), first[probes], weights[probes])

    def _add_tables(self, card: Scorecard, found: dict[str, SetMatches], grid: Grid) -> None:
        def rows(metrics: list[str], labels: list[str]) -> dict[str, list[str]]:
            pieces = [(metric, label) for metric in metrics for label in labels]
            return {n or "all": [metric_name(m, n, label) for m, label in pieces] for n in found}

        if len(grid.rows) > 1:
            title = f"Rank-1 by probe {self.per or self.mean_over}"
            title += f", identical {self.per}s excluded" if self.per else ""
            card.add_table(title, [*grid.rows, "mean"], rows(["rank1"], [*grid.rows, ""]))
        shown = {"rank1": "rank-1", f"rank1-same-{self.per}": f"same {self.per}"}
        if any(not r.enrolled[(r.defined & grid.counted)[r.rows]].all() for r in found.values()):
            shown["rank1-enrolled"] = "enrolled only"
        shown |= {"rank5": "rank-5", "rank10": "rank-10", "map": "mAP", "minp": "mINP"}
        summary = rows(list(shown), [""]) | {MEAN: [metric_name(m, MEAN) for m in shown]}
        card.add_table("Identification", list(shown.values()), summary)

        lines: dict[str, list[tuple[float, float]]] = {}
        for name, result in found.items():
            weights = self.weights(result, grid)
            curve = np.einsum("pg,pgr->r", weights / weights.sum(), result.cmc)
            lines[name or "all"] = list(enumerate(curve.tolist(), start=1))
            if self.per and grid.counted.size > 1:
                card.matrices.append(self._matrix(name, result, grid))
        card.charts.append(Chart("cmc", "CMC", "rank", "identification rate", lines))

    def _matrix(self, name: str, found: SetMatches, grid: Grid) -> Matrix:
        weights = found.weights(np.ones_like(grid.counted), self.unenrolled == "skip")
        with np.errstate(invalid="ignore"):
            rates = found.by_cell(weights * found.cmc[..., 0]) / found.by_cell(weights)
        return Matrix(
            metric_name("rank1", name),
            f"Rank-1, {name}" if name else "Rank-1",
            f"probe {self.per}",
            f"gallery {self.per}",
            grid.rows,
            grid.columns,
            cells(rates),
        )


def _mean_credit(found: SetMatches, counted: Bools) -> Floats:
    with np.errstate(invalid="ignore"):
        return (found.cmc[..., 0] * counted).sum(axis=1) / counted.sum(axis=1)
