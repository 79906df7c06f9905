"""Ranking a board's entries. Entries share a rank unless a test shows that one is better."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..metrics.scale import Scale
from ..metrics.statistics import paired_test
from .entries import Entry, published
from .report.formatting import cost_columns, number, score_text, settings_text


@dataclass(frozen=True)
class Ranking:
    """A board's entries, ordered by `metrics[0]`, with their ranks.

    A rank is one plus the number of entries that are significantly better.
    """

    metrics: list[str]
    entries: list[Entry]
    ranks: list[int]
    tied: frozenset[int]
    """The ranks that several entries of the whole board share."""

    @property
    def scale(self) -> Scale:
        """The scale of the metric that gives the order."""
        return self.entries[0].scale(self.metrics[0])

    def only(self, keep: Callable[[Entry], bool]) -> "Ranking":
        """Return some of the entries, with the ranks that they have on the whole board."""
        kept = [place for place, entry in enumerate(self.entries) if keep(entry)]
        return replace(
            self, entries=[self.entries[i] for i in kept], ranks=[self.ranks[i] for i in kept]
        )

    def rank_text(self, rank: int) -> str:
        return f"{rank}=" if rank in self.tied else str(rank)

    def rows(self, *, cost: bool = True) -> list[dict[str, str]]:
        """Return the table as text, with a dict for each row."""
        return filled_columns(
            [
                {
                    "rank": self.rank_text(rank),
                    "submission": entry.submission.name,
                    "preset": entry.preset,
                    **{metric: score_text(entry, metric) for metric in self.metrics},
                    "seeds": str(len(entry.results)) if len(entry.results) > 1 else "",
                    "inputs": ", ".join(entry.inputs),
                    "distances": "its own" if entry.own_distances else "",
                    "tries": str(entry.tries),
                    "training": entry.first.training,
                    "settings": settings_text(entry.submission.parameters),
                    **(cost_columns(entry.first.cost) if cost else {}),
                    "id": entry.id,
                }
                for rank, entry in zip(self.ranks, self.entries, strict=True)
            ]
        )


def filled_columns(rows: list[dict[str, str]]) -> list[dict[str, str]]:
    """Return a table without its empty columns."""
    kept = [column for column in rows[0] if any(row[column] for row in rows)]
    return [{column: row[column] for column in kept} for row in rows]


def published_rows(entry: Entry) -> list[dict[str, str]]:
    """Return the literature's scores for an entry's board, as a table of text."""
    scores = published(entry.board)
    metrics = dict.fromkeys(metric for row in scores for metric in row["metrics"])
    rows = [
        {
            "model": row["model"],
            **{name: number(row["metrics"].get(name), entry.scale(name)) for name in metrics},
            "source": row["source"],
            "note": row["note"],
        }
        for row in scores
    ]
    return filled_columns(rows) if rows else []


def rank(entries: Sequence[Entry], by: str | None = None) -> Ranking:
    """Rank the entries of one board by its headline, or by another metric that they all have."""
    metrics = list(dict.fromkeys(name for entry in entries for name in entry.headline))
    by = by or next(name for name in metrics if all(entry.has(name) for entry in entries))
    sign = 1 if entries[0].scale(by).higher_is_better else -1
    ordered = sorted(entries, key=lambda entry: -sign * entry.estimate(by).value)
    ranks = _ranks(ordered, by)
    tied = frozenset(place for place, count in Counter(ranks).items() if count > 1)
    return Ranking([by, *(name for name in metrics if name != by)], ordered, ranks, tied)


def _ranks(entries: Sequence[Entry], metric: str) -> list[int]:
    """Use the paired test where both entries have one. Elsewhere their intervals must be apart."""
    scale, sides = entries[0].scale(metric), [entry.paired(metric) for entry in entries]
    model = next(filter(None, sides), None)
    paired = {place: side for place, side in enumerate(sides) if side and side.fits(model)}
    ranks = np.ones(len(entries), np.int64)
    if paired:
        ranks[list(paired)] = paired_test.ranks(list(paired.values()), scale)
    if len(paired) < len(entries):
        estimates = [entry.estimate(metric) for entry in entries]
        ends = np.array([[estimate.low, estimate.high] for estimate in estimates], dtype=float)
        ends *= 1 if scale.higher_is_better else -1
        beaten_by = ends.min(axis=1) > ends.max(axis=1)[:, None]
        beaten_by[np.ix_(list(paired), list(paired))] = False
        ranks += beaten_by.sum(axis=1)
    return [int(rank) for rank in ranks]
