"""Two submissions side by side, on each board that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...errors import GaitbenchError
from ...metrics.statistics.paired_test import Difference, difference
from ..entries import Entry, named, title
from ..training import UNTRAINED
from .formatting import number

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class EntryComparison:
    """Two entries of one board. Each difference is the first's score minus the second's."""

    first: Entry
    second: Entry
    differences: dict[str, Difference]

    @property
    def main_metric(self) -> str | None:
        """The first headline metric that both have."""
        headline = [*self.first.headline, *self.second.headline]
        return next((m for m in headline if self.first.has(m) and self.second.has(m)), None)

    def verdict(self, metric: str | None = None) -> str:
        """Give both scores on a metric, by default the main one, and say whether one is better."""
        first, second = self.first, self.second
        if first.submission.id == second.submission.id:
            return f"Both are the same entry, {first.label}."
        if (metric := metric or self.main_metric) is None:
            return f"{first.label} and {second.label} have no main metric in common."
        if lacking := [entry.label for entry in (first, second) if not entry.has(metric)]:
            return f"There is no {metric} score for {' or '.join(lacking)}."
        return f"{self._scores(metric)} {self._test(metric)}"

    def _scores(self, metric: str) -> str:
        first, second, scale = self.first, self.second, self.first.scale(metric)
        ours, theirs = (number(entry.estimate(metric).value, scale) for entry in (first, second))
        if ours == theirs:
            return f"On {metric}, {first.label} and {second.label} both score {ours}."
        lower = "" if scale.higher_is_better else " Lower is better."
        return f"On {metric}, {first.label} scores {ours} and {second.label} {theirs}.{lower}"

    def _test(self, metric: str) -> str:
        if (found := self.differences.get(metric)) is None:
            return f"{metric} has no paired test{self._why_unpaired()}."
        if found.p is None:
            return "There are too few subjects for a paired test."
        p = "p < 0.001" if found.p < 0.001 else f"p = {found.p:.3f}"
        if found.significant:
            first_wins = (found.estimate.value > 0) == self.first.scale(metric).higher_is_better
            winner = self.first if first_wins else self.second
            text = f"The paired test shows that {winner.label} is better ({p})."
        else:
            text = f"The paired test can't tell them apart ({p})."
        sides = self.first, self.second
        if any(len(e.results) == 1 and UNTRAINED not in e.training_kinds for e in sides):
            advice = "" if self.first.board.self_reported else ": see --seeds"
            text += f" With one seed, that is about these weights, not the method{advice}."
        return text

    def _why_unpaired(self) -> str:
        if self.first.is_rounded or self.second.is_rounded:
            return ", because it is not kept by subject here"
        if old := [entry.label for entry in (self.first, self.second) if entry.has_old_statistics]:
            return f" until you submit {' and '.join(old)} again: gaitbench 0.1.0 stored too little"
        return ""

    def probes(self) -> "pd.DataFrame":
        """Return the probes on which the two differ in credit, the largest difference first."""
        import pandas as pd  # A ranking needs only the tests, and this import is slow.

        outcomes = {"first": self.first.outcomes(), "second": self.second.outcomes()}
        has_frames = all("frame" in own for own in outcomes.values())
        keys = ["set", "probe", *(["frame"] if has_frames else [])]
        sides = []
        for name, own in outcomes.items():
            side = pd.DataFrame({key: own.get(key, []) for key in (*keys, "credit")})
            side["copy"] = side.groupby(keys).cumcount()  # A user's labels need not be unique.
            sides.append(side.rename(columns={"credit": name}))
        both = sides[0].merge(sides[1], on=[*keys, "copy"]).drop(columns="copy")
        both["difference"] = both["first"] - both["second"]
        both = both[both["difference"].abs() > 1e-9]
        return both.sort_values(
            "difference", key=abs, ascending=False, kind="stable", ignore_index=True
        )


def compare_by_name(entries: Sequence[Entry], first: str, second: str) -> list[EntryComparison]:
    """Compare two submissions, each by its id or its label, or by its name for its newest entry."""
    ours, theirs = _named(entries, first), _named(entries, second)
    if not ours.keys() & theirs.keys():
        where = [", ".join(title(e.board) for e in side.values()) for side in (ours, theirs)]
        raise GaitbenchError(
            f"They share no board: {first} is on {where[0]}, and {second} on {where[1]}. "
            "Score both on one protocol and one copy of the data."
        )
    return [compare_entries(ours[board], theirs[board]) for board in ours if board in theirs]


def _named(entries: Sequence[Entry], name: str) -> dict[str, Entry]:
    if not (found := [entry for entry in entries if entry.label == name] or named(entries, name)):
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
