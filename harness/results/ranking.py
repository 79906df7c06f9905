"""A board's entries in order, with ties where no test tells them apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..metrics import comparison
from .entries import Entry
from .wording import cost_columns, figure, parameters_text


@dataclass(frozen=True)
class Ranking:
    """`metrics[0]` gives the order. A rank is one plus the number significantly better."""

    metrics: list[str]
    entries: list[Entry]
    ranks: list[int]

    def rows(self, *, cost: bool = True) -> list[dict[str, str]]:
        """Return the table as people read it, less any column that is empty."""
        rows = [
            {
                "rank": str(rank) + "=" * (self.ranks.count(rank) > 1),
                "submission": entry.submission.name,
                **{metric: figure(entry, metric) for metric in self.metrics},
                "seeds": str(len(entry.results)) if len(entry.results) > 1 else "",
                "training": entry.first.training,
                "settings": parameters_text(entry.submission.parameters),
                **(cost_columns(entry.first.cost) if cost else {}),
                "id": entry.id,
            }
            for rank, entry in zip(self.ranks, self.entries, strict=True)
        ]
        kept = [column for column in rows[0] if any(row[column] for row in rows)]
        return [{column: row[column] for column in kept} for row in rows]


def rank(entries: Sequence[Entry]) -> Ranking:
    """Rank the entries of one board."""
    metrics = list(dict.fromkeys(name for entry in entries for name in entry.headline))
    shared = [name for name in metrics if all(name in entry.names for entry in entries)]
    metrics.sort(key=lambda name: name != shared[0])
    ordered = sorted(entries, key=lambda entry: -entry.estimate(metrics[0]).value)
    sums = [held for entry in ordered if (held := entry.sums(metrics[0])) is not None]
    if len(sums) == len(ordered):
        return Ranking(metrics, ordered, comparison.ranks(sums).tolist())
    # With no scores by subject to pair, an entry is better only if its interval lies wholly above.
    estimates = [entry.estimate(metrics[0]) for entry in ordered]
    low, high = np.array([[e.low, e.high] for e in estimates], dtype=float).T
    return Ranking(metrics, ordered, (1 + (low > high[:, None]).sum(axis=1)).tolist())
