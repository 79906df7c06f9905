"""Comparing two submissions on each board that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from ...harness.results.report.comparison import EntryComparison, compare_by_name
from .stored import stored_entries

_COLUMNS = ["protocol", "metric", "first", "second"]
_COLUMNS += ["difference", "low", "high", "p", "significant"]


@dataclass(frozen=True)
class Comparison:
    """The paired differences between two submissions. Each is the first minus the second.

    A notebook shows it as tables and plots.

    Attributes:
        differences: A row for each protocol and metric. It has both scores, their `difference`
            with its 95% interval (`low`, `high`), the `p` value, and whether it is `significant`.
        probes: A row for each probe on which the two submissions differ.
        verdicts: A sentence for each board, which says whether one submission is better.
        contrasts: The same facts as one object for each board, from which the command prints.

    Example:
        >>> print(*gaitbench.compare("gei", "pca-lda").verdicts)
    """

    differences: pd.DataFrame
    probes: pd.DataFrame
    verdicts: list[str]
    contrasts: list[EntryComparison] = field(repr=False)

    def __repr__(self) -> str:
        return "\n".join(self.verdicts)

    def _repr_html_(self) -> str:
        from ...leaderboard.notebook import comparisons_html

        return comparisons_html(self.contrasts)


def compare_submissions(first: str, second: str, protocols: str | Sequence[str]) -> Comparison:
    """Compare two submissions, each given by its name or its id."""
    boards = compare_by_name(stored_entries(protocols), first, second)
    rows = [
        [
            *(contrast.first.board.protocol, metric),
            *(entry.estimate(metric).value for entry in (contrast.first, contrast.second)),
            *(*vars(found.estimate).values(), found.p, found.significant),
        ]
        for contrast in boards
        for metric, found in contrast.differences.items()
    ]
    probes = [c.probes().assign(protocol=c.first.board.protocol) for c in boards]
    verdicts = [f"{c.first.board.protocol}: {c.verdict()}" for c in boards]
    differences = pd.DataFrame(rows, columns=_COLUMNS)
    return Comparison(differences, pd.concat(probes, ignore_index=True), verdicts, boards)
