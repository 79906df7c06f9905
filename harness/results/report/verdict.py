"""Saying who leads a board, and whether that lead is significant."""

from dataclasses import dataclass

from ..entries import Entry
from ..ranking import Ranking
from ..training import FITTED
from .comparison import compare_entries
from .formatting import MOST_NAMED, number


@dataclass(frozen=True)
class Verdict:
    """A short `summary` and its `reasons`, which give the leader's margin over `rival`."""

    summary: str
    reasons: str
    rival: Entry

    @property
    def text(self) -> str:
        return f"{self.summary} {self.reasons}"


def verdict(ranking: Ranking) -> Verdict | None:
    """Return the verdict on the metric that gives the order, or None for a board of one entry."""
    if len(ranking.places) < 2:
        return None
    leader, runner_up, *_ = ranking.places
    metric = ranking.metrics[0]
    rival = next(iter(ranking.contenders), runner_up)
    margin = _margin(ranking, rival)
    if ranking.winner:
        if any(FITTED in e.training_kinds and len(e.results) == 1 for e in (leader, rival)):
            margin += " With one seed, that is about these weights, not the method."
        return Verdict(f"The lead on {metric} is significant.", margin, rival)
    if leader.estimate(metric).low is None:
        return Verdict(f"There is too little data to name a winner on {metric}.", margin, rival)
    close = [entry.label for entry in ranking.contenders]
    if len(close) > MOST_NAMED:
        close[MOST_NAMED:] = [f"{len(close) - MOST_NAMED:,} more"]
    listed = " or ".join(filter(None, ["; ".join(close[:-1]), close[-1]]))
    reasons = f"The test can't tell {leader.label} from {listed}. {margin}"
    return Verdict(f"There is no clear winner on {metric}.", reasons, rival)


def _margin(ranking: Ranking, rival: Entry) -> str:
    """Say by how much the leader is ahead of one other entry."""
    leader, metric, scale = ranking.leader, ranking.metrics[0], ranking.scale
    if ranking.places[rival] == 1:
        return f"{leader.label} and {rival.label} have the same score."
    gap = number(abs(leader.estimate(metric).value - rival.estimate(metric).value), scale)
    if not float(gap):
        gap = f"less than {number(0.001 if scale.is_fraction else 0.01, scale)}"
    unit = "points" if scale.is_fraction else scale.unit
    text = f"{leader.label} is ahead of {rival.label} by {gap} {unit}"
    sides = (leader, rival) if scale.higher_is_better else (rival, leader)
    found = compare_entries(*sides, [metric]).differences.get(metric)
    if found is None or found.p is None:
        return f"{text}."
    low, high = (number(end, scale) for end in (found.estimate.low, found.estimate.high))
    text += f" ({low} to {high}, paired by subject)."
    if found.significant and rival in ranking.contenders:
        tests = len(ranking.places) - 1
        text += f" That is not significant after correcting for the leader's {tests:,} tests."
    return text
