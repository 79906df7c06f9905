"""Two submissions side by side, on each board that they share."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from ...errors import GaitbenchError
from ...metrics.statistics.paired_test import Difference, difference
from ..entries import Entry, hides_outcomes, named, title
from .formatting import score_text


@dataclass(frozen=True)
class EntryComparison:
    """Two entries of one board. Each difference is the first's score minus the second's."""

    first: Entry
    second: Entry
    differences: dict[str, Difference]

    def verdict(self) -> str:
        """Say in a sentence or two which is better on the main metric."""
        headline = [*self.first.headline, *self.second.headline]
        metric = next((m for m in headline if self.first.has(m) and self.second.has(m)), None)
        if metric is None:
            return "They have no main metric in common."
        if (found := self.differences.get(metric)) is None:
            shown = " against ".join(
                score_text(entry, metric) for entry in (self.first, self.second)
            )
            return f"{metric} has no paired test{self._why_unpaired()}. It is {shown}."
        if found.p is None:
            return "There are too few subjects here to compare them."
        if not found.significant:
            text = f"On {metric} they are tied: the paired interval includes zero"
        else:
            first_wins = (found.estimate.value > 0) == self.first.scale(metric).higher_is_better
            winner = self.first if first_wins else self.second
            text = f"On {metric}, {winner.submission.name} ({winner.id}) is better"
        text += " (p < 0.001)." if found.p < 0.001 else f" (p = {found.p:.3f})."
        if min(len(self.first.results), len(self.second.results)) == 1:
            text += " With one seed, that is about these weights, not the method: see --seeds."
        return text

    def _why_unpaired(self) -> str:
        if hides_outcomes(self.first.board):
            return ", because it is not kept by subject here"
        if old := [entry.id for entry in (self.first, self.second) if entry.has_old_statistics]:
            return f" until you submit {' and '.join(old)} again: gaitbench 0.1.0 stored too little"
        return ""

    def probes(self) -> pd.DataFrame:
        """Return the probes on which the two differ in credit, the largest difference first."""
        keys = ["set", "probe", "copy"]
        sides = []
        for name, entry in (("first", self.first), ("second", self.second)):
            outcomes = entry.outcomes()
            side = pd.DataFrame({key: outcomes.get(key, []) for key in ("set", "probe", "credit")})
            side["copy"] = side.groupby(keys[:2]).cumcount()  # A user's labels need not be unique.
            sides.append(side.rename(columns={"credit": name}))
        both = sides[0].merge(sides[1], on=keys).drop(columns="copy")
        both["difference"] = both["first"] - both["second"]
        both = both[both["difference"].abs() > 1e-9]
        return both.sort_values(
            "difference", key=abs, ascending=False, kind="stable", ignore_index=True
        )


def compare_by_name(entries: Sequence[Entry], first: str, second: str) -> list[EntryComparison]:
    """Compare two submissions, each by its id, or by its name for its newest entry."""
    ours, theirs = _named(entries, first), _named(entries, second)
    if not ours.keys() & theirs.keys():
        where = [", ".join(title(e.board) for e in side.values()) for side in (ours, theirs)]
        raise GaitbenchError(
            f"They share no board: {first} is on {where[0]}, and {second} on {where[1]}. "
            "Score both on one protocol and one copy of the data."
        )
    return [compare_entries(ours[board], theirs[board]) for board in ours if board in theirs]


def _named(entries: Sequence[Entry], name: str) -> dict[str, Entry]:
    if not (found := named(entries, name)):
        raise GaitbenchError(f"No result has the name or id {name}. List them: gaitbench results")
    return {entry.board.id: entry for entry in found}


def compare_entries(
    first: Entry, second: Entry, metrics: Sequence[str] | None = None
) -> EntryComparison:
    """Compare two entries of one board on some metrics, or on all that can be paired."""
    differences = {}
    for metric in first.names if metrics is None else metrics:
        ours, theirs = first.paired(metric), second.paired(metric)
        if ours and theirs and ours.fits(theirs):
            differences[metric] = difference(ours, theirs, first.scale(metric))
    return EntryComparison(first, second, differences)
