"""A board's entries in order, with ties where no test tells them apart."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..metrics import comparison
from .entries import Entry, published
from .tables import Board
from .wording import cost_columns, figure, number, settings_text

_ERRORS = ("eer", "fnir-", "false-", "missed", "switches", "count/mae", "gap", "loss/")


@dataclass(frozen=True)
class Ranking:
    """`metrics[0]` gives the order. A rank is one plus the number significantly better."""

    metrics: list[str]
    entries: list[Entry]
    ranks: list[int]
    tied: frozenset[int]
    """The ranks that several entries of the whole board share."""

    def only(self, keep: Callable[[Entry], bool]) -> "Ranking":
        """Return some of the entries, with the ranks that they have on the whole board."""
        kept = [place for place, entry in enumerate(self.entries) if keep(entry)]
        return replace(
            self, entries=[self.entries[i] for i in kept], ranks=[self.ranks[i] for i in kept]
        )

    def rank_text(self, rank: int) -> str:
        return str(rank) + "=" * (rank in self.tied)

    def rows(self, *, cost: bool = True) -> list[dict[str, str]]:
        """Return the table as people read it."""
        return filled_columns(
            [
                {
                    "rank": self.rank_text(rank),
                    "submission": entry.submission.name,
                    "preset": entry.preset,
                    **{metric: figure(entry, metric) for metric in self.metrics},
                    "seeds": str(len(entry.results)) if len(entry.results) > 1 else "",
                    "inputs": ", ".join(entry.inputs),
                    "distances": "its own" * entry.own_distances,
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
    """Return a table less any column that is empty."""
    kept = [column for column in rows[0] if any(row[column] for row in rows)]
    return [{column: row[column] for column in kept} for row in rows]


def published_rows(board: Board) -> list[dict[str, str]]:
    figures = published(board)
    metrics = dict.fromkeys(metric for row in figures for metric in row["metrics"])
    rows = [
        {
            "model": row["model"],
            **{metric: number(row["metrics"].get(metric), metric) for metric in metrics},
            "source": row["source"],
            "note": row["note"],
        }
        for row in figures
    ]
    return filled_columns(rows) if rows else []


def lower_is_better(metric: str) -> bool:
    return metric.startswith(_ERRORS)


def rank(entries: Sequence[Entry], by: str | None = None) -> Ranking:
    """Rank the entries of one board by its headline, or by another metric that they all have."""
    metrics = list(dict.fromkeys(name for entry in entries for name in entry.headline))
    by = by or next(name for name in metrics if all(entry.has(name) for entry in entries))
    sign = -1 if lower_is_better(by) else 1
    ordered = sorted(entries, key=lambda entry: -sign * entry.estimate(by).value)
    sums = [held for entry in ordered if (held := entry.sums(by)) is not None]
    if len(sums) == len(ordered):
        ranks = comparison.ranks([held * [[sign], [1]] for held in sums]).tolist()
    else:
        # With nothing to pair by subject, an entry is better only if the intervals are apart.
        estimates = [entry.estimate(by) for entry in ordered]
        ends = sign * np.array([[e.low, e.high] for e in estimates], dtype=float)
        ranks = (1 + (ends.min(axis=1) > ends.max(axis=1)[:, None]).sum(axis=1)).tolist()
    tied = frozenset(place for place, count in Counter(ranks).items() if count > 1)
    return Ranking([by, *(name for name in metrics if name != by)], ordered, ranks, tied)
