"""The table of scores that the Python calls return. A notebook shows it as rankings and plots."""

from collections.abc import Sequence

import pandas as pd

from ...harness.results.entries import Entry
from ...harness.results.report.documents import tidy


class Scores(pd.DataFrame):
    """A table with a row for each entry and metric. Any table made from it is a plain one."""

    _unchanged: list[pd.DataFrame] | None = None
    """A copy from when it was made. It is in a list, since pandas takes a table for a column."""

    def _repr_html_(self) -> str | None:
        from ...leaderboard.notebook import results_html

        html = None
        if self._unchanged and self._unchanged[0].equals(self):
            html = results_html(set(zip(self["board"], self["id"], strict=True)))
        return html or super()._repr_html_()  # type: ignore[misc]


def scores_of(entries: Sequence[Entry]) -> pd.DataFrame:
    """Return the table of some entries."""
    table = tidy(entries)
    scores = Scores(table.copy())
    scores._unchanged = [table]
    return scores
