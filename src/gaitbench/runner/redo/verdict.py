"""Comparing a redo with the original: first its versions, and at the end its scores and its id."""

import platform
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.metadata import version
from statistics import fmean
from typing import Any

from ...harness.identity import describe_changes
from ...harness.identity.libraries import Libraries, plain_version
from ...harness.metrics.rounding import PUBLIC_DIGITS
from ...harness.plurals import counted
from ...harness.results.entries import SHORT_ID, Entry
from ...harness.results.equality import SCORE_TOLERANCE
from ...harness.results.recording import MOST_CHANGES
from ...harness.results.redo.recipe import Original
from ...harness.results.report.formatting import number
from ...harness.results.report.private_paths import PathRedactor


@dataclass(frozen=True)
class Verdict:
    """Whether one entry came out the same. The manual describes its fields, in the JSON."""

    protocol: str
    board: str
    id: str
    original_id: str
    same_id: bool
    same_score: bool
    metric: str
    value: float | None
    original_value: float | None
    changes: list[str]
    text: str

    def document(self) -> dict[str, Any]:
        return asdict(self)


def version_changes(original: Original) -> list[str]:
    """Return a phrase for each library that has another version here. None is imported."""
    libraries, phrases = Libraries(sys.path), []
    own = {"gaitbench": version("gaitbench"), "python": platform.python_version()}
    for name, was in original.versions.items():
        now = own.get(name)
        if now is None and name.isidentifier() and libraries.roots(name):
            now = plain_version(libraries.version(name))
        if now != was:
            phrases.append(f"{name} was {was}, and is {now or 'not installed'} here")
    return phrases


def judge(original: Original, entries: Sequence[Entry]) -> Verdict:
    """Compare every metric of every seed. The seeds are in several entries if they were split."""
    entry, metric = entries[0], original.headline
    scores = {run.seed: run.metrics for one in entries for run in one.runs}
    pairs = {
        (seed, name): (was, _as_original(scores[seed][name][0], original))
        for seed, metrics in original.scores.items()
        for name, was in metrics.items()
        if name in scores[seed]
    }
    differing = [pair for pair in pairs.values() if not _agree(*pair)]
    headlines = [pairs.get((seed, metric), (None, None)) for seed in original.scores]
    was, now = (_mean(values) for values in zip(*headlines, strict=True))
    same_score = was is not None and not differing
    same_id = all(one.submission.id == original.id for one in entries)
    changes = _changes(original, entry, same_id=same_id, same_score=same_score)

    seeds = f" over {len(original.scores)} seeds" if len(original.scores) > 1 else ""
    shown = [number(value, entry.scale(metric)) for value in (now, was)]
    text = f"{original.name} on {original.title}: "
    if same_score:
        text += f"the score is the same. {metric} is {shown[0]}{seeds}, and all "
        text += f"{counted(len(pairs), 'number')} agree."
    elif was is None:
        text += f"the score can't be compared, since this run has no {metric}."
    else:
        text += f"the score is NOT the same. {metric} is {shown[0]}{seeds}, and was {shown[1]}. "
        text += f"Of {counted(len(pairs), 'number')}, {len(differing):,} differ."
    if left_out := sum(map(len, original.scores.values())) - len(pairs):
        text += f" This run lacks {left_out:,} of the original's numbers."
    old_id = original.id[:SHORT_ID]
    text += (
        f" The id is the same, {old_id}." if same_id else f" The id is {entry.id}, not {old_id}."
    )
    if changes:
        text += f" What differs: {'; '.join(changes)}."
    names = entry.first.protocol, entry.board.id, entry.id, old_id
    return Verdict(*names, same_id, same_score, metric, now, was, changes, text)


def _changes(original: Original, entry: Entry, *, same_id: bool, same_score: bool) -> list[str]:
    changes, submission = [], entry.submission
    if entry.board.key != original.board_key:
        changes.append(f"it is on another board, {entry.board.id}, as its data or protocol differs")
    elif entry.board.id != original.board and not same_score:
        changes.append(f"it is on another board, {entry.board.id}, so its frames may differ")
    if original.identity and submission.identity and not same_id:
        # A bundle has these names without their folders.
        changes += describe_changes(
            *map(PathRedactor().cut, (original.identity, submission.identity))
        )
    elif original.rounded and not same_id:
        changes.append("the original has the id of its team's upload")
    elif not (same_id or submission.self_reported):
        changes.append("the original has no record of what its model read")
    if not (changes or (same_id and same_score)):
        changes.append("the same code and data gave other outputs, as can happen on other hardware")
    if len(changes) > MOST_CHANGES:
        changes[MOST_CHANGES:] = [f"and {len(changes) - MOST_CHANGES:,} more"]
    return changes


def _as_original(value: float | None, original: Original) -> float | None:
    return round(value, PUBLIC_DIGITS) if value is not None and original.rounded else value


def _agree(first: float | None, second: float | None) -> bool:
    if first is None or second is None:
        return first is second
    return abs(first - second) <= SCORE_TOLERANCE


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if len(known) == len(values) else None
