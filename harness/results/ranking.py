"""Ranking a board's entries by score, and testing which of them are behind the leader."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..metrics.scale import Scale
from ..metrics.statistics import paired_test
from .entries import Entry
from .equality import SCORE_TOLERANCE
from .marks import GAP_NOT_SIGNIFICANT, LEAD_NOT_SIGNIFICANT, TOO_NOISY, Mark, entry_marks

ROUNDING = 0.0005 + SCORE_TOLERANCE
"""The most by which a rounded score differs from the exact one."""


@dataclass(frozen=True)
class Ranking:
    """A board's entries, ordered by `metrics[0]`. A filter changes only `entries`."""

    metrics: list[str]
    entries: list[Entry]
    places: dict[Entry, int]
    """Every entry of the board, in order, with its position by score. Equal scores share one."""
    shared: frozenset[int]
    """The places that several entries have."""
    contenders: dict[Entry, Mark]
    """The entries that can't be told from the leader, each with the mark that says so."""

    @property
    def leader(self) -> Entry:
        """The entry with the best score. `winner` says whether its lead is significant."""
        return next(iter(self.places))

    @property
    def winner(self) -> Entry | None:
        """The leader, if it has rivals and is significantly better than each of them."""
        return self.leader if len(self.places) > 1 and not self.contenders else None

    @property
    def scale(self) -> Scale:
        """The scale of the metric that gives the order."""
        return self.leader.scale(self.metrics[0])

    def only(self, keep: Callable[[Entry], bool]) -> "Ranking":
        """Return some of the entries, with the ranks and marks that they have on the board."""
        return replace(self, entries=list(filter(keep, self.entries)))

    def rank_text(self, entry: Entry) -> str:
        """Return an entry's rank, such as `2`, or `2=` if another has exactly the same score."""
        place = self.places[entry]
        return f"{place}=" if place in self.shared else str(place)

    def significance(self, entry: Entry) -> Mark | None:
        """Return the mark of a leader with no clear lead, or of an entry that may be as good."""
        if entry is self.leader and self.contenders:
            return LEAD_NOT_SIGNIFICANT
        return self.contenders.get(entry)

    def marks(self, entry: Entry) -> list[Mark]:
        """Return all the marks of an entry's row."""
        return [*filter(None, [self.significance(entry)]), *entry_marks(entry)]


def main_metrics(entries: Sequence[Entry], by: str | None = None) -> list[str]:
    """Return a board's headline metrics. The first is `by`, or one that every entry has."""
    metrics = list(dict.fromkeys(name for entry in entries for name in entry.headline))
    by = by or next(name for name in metrics if all(entry.has(name) for entry in entries))
    return [by, *(name for name in metrics if name != by)]


def rank(entries: Sequence[Entry], by: str | None = None) -> Ranking:
    """Rank the entries of one board by its headline, or by another metric that they all have."""
    metrics = main_metrics(entries, by)
    sign = -1 if entries[0].scale(metrics[0]).higher_is_better else 1
    scores = {entry: sign * entry.estimate(metrics[0]).value for entry in entries}
    ordered = sorted(entries, key=scores.__getitem__)
    places, first_equal, place = {}, ordered[0], 1
    for position, entry in enumerate(ordered, start=1):
        # Rounding must not put an outsider's copy of a model above or below the model itself.
        tolerance = SCORE_TOLERANCE if entry.is_rounded == first_equal.is_rounded else ROUNDING
        if scores[entry] - scores[first_equal] > tolerance:
            first_equal, place = entry, position
        places[entry] = place
    shared = frozenset(place for place, count in Counter(places.values()).items() if count > 1)
    leader, *others = ordered
    behind = _behind(leader, others, metrics[0])
    # A contender that scores less than a beaten entry is one only through its noise.
    best_beaten = min((places[entry] for entry in behind), default=len(entries))
    contenders = {
        entry: TOO_NOISY if places[entry] > best_beaten else GAP_NOT_SIGNIFICANT
        for entry in others
        if entry not in behind
    }
    return Ranking(metrics, ordered, places, shared, contenders)


def _behind(leader: Entry, others: Sequence[Entry], metric: str) -> set[Entry]:
    """Use the paired test where both entries have one. Elsewhere their intervals must be apart."""
    scale, ours = leader.scale(metric), leader.paired(metric)
    paired = {e: side for e in others if ours and (side := e.paired(metric)) and side.fits(ours)}
    behind = set()
    if ours and paired:
        worse = paired_test.behind(ours, list(paired.values()), scale)
        behind = {entry for entry, is_worse in zip(paired, worse, strict=True) if is_worse}
    best = leader.estimate(metric)
    for entry in others:
        if entry not in paired:
            other = entry.estimate(metric)
            low, high = (best.low, other.high) if scale.higher_is_better else (other.low, best.high)
            if low is not None and high is not None and low > high:
                behind.add(entry)
    return behind
