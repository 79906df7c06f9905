"""The audit of a split: the subjects, walks, videos and duplicates that its sides share."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...harness.arrays import Ints
from ...harness.data.recordings import VIDEO
from ...harness.data.walk_names import walk_names
from ...harness.plurals import counted
from ..kinds.kind import Kind
from ..split import Split

_MOST_LISTED = 10


@dataclass
class Audit:
    """The result of auditing a split. The lists hold sentences.

    Attributes:
        split: The split to score, which may have lost the test copies of duplicates.
        leaky: The sides share something that the protocol declares in `shares`.
        findings: All that was found, including what the sides don't share.
        warnings: The findings that affect the score.
        undeclared: The findings that stop the run.
    """

    split: Split
    leaky: bool = False
    findings: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    undeclared: list[str] = field(default_factory=list)


def row_noun(walks: pd.DataFrame) -> str:
    """Return "scene" or "walk". Only a table of scenes has folds and no identities."""
    return "scene" if {"fold", "annotated"} <= set(walks) and "identity" not in walks else "walk"


def audit(kind: Kind, walks: pd.DataFrame, split: Split, duplicates: pd.DataFrame | None) -> Audit:
    """Audit a split. `duplicates` is None if there are no frames to compare.

    A published split is scored as it was published. In gaitbench's own splits, the test copy of a
    duplicate is dropped.
    """
    result, noun = Audit(split), row_noun(walks)
    shared = {"walks": _shared_walks(walks, split, noun)}
    if VIDEO in walks and not shared["walks"]:
        shared["videos"] = _shared_videos(walks, split)
    if not kind.closed_set:
        shared = {"subjects": _shared_subjects(walks, split), **shared}
    copies = [] if duplicates is None else list(_duplicates_in(walks, split, duplicates))
    crossing = [copy for copy in copies if copy.sides]
    if crossing and kind.origin == "ours" and "duplicates" not in kind.shares:
        result.split = split.without_test(
            np.array([copy.later for copy in crossing if "training" in copy.sides], np.int64),
            np.array([copy.later for copy in crossing], np.int64),
        )
        result.warnings += _first_sentences(
            [f"{copy.text}, so the test copy is dropped" for copy in crossing]
        )
    elif duplicates is not None:
        shared["duplicates"] = _first_sentences([copy.text for copy in crossing])

    for what, sentences in shared.items():
        result.warnings += sentences
        if sentences and what in kind.shares:
            result.leaky = True
        elif kind.origin != "published":
            result.undeclared += sentences
    if (walks["subject"] == "").any():
        shared.pop("subjects", None)  # Nothing is known of them.
    clean = [what.replace("walk", noun) for what, sentences in shared.items() if not sentences]
    result.findings = list(result.warnings)
    if clean:
        result.findings.append(f"The sides share no {', no '.join(clean)}.")
    if kind.closed_set:
        result.findings.append("The classes are people, so both sides hold the same subjects.")
    result.findings += _first_sentences([copy.text for copy in copies if not copy.sides])
    if duplicates is None:
        result.findings.append("There are no frames here, so duplicates were not looked for.")
    return result


@dataclass(frozen=True)
class _Duplicate:
    later: int  # The row on the test side, or on the probes' side.
    sides: str  # Empty if both walks are on one side.
    text: str


def _opposite_sides(split: Split) -> Iterator[tuple[str, Ints, Ints]]:
    """Yield each pair of sides that must share nothing, with its name."""
    yield "training and testing", split.train, split.test
    for pairing in split.pairings:
        yield "the gallery and the probes", pairing.gallery, pairing.probes


def _shared_subjects(walks: pd.DataFrame, split: Split) -> list[str]:
    subjects = walks["subject"]
    shared = sorted(set(subjects.iloc[split.train]) & set(subjects.iloc[split.test]) - {""})
    return [f"Training and testing share {_listed(shared, 'subject')}."] if shared else []


def _shared_walks(walks: pd.DataFrame, split: Split, noun: str) -> list[str]:
    shared: dict[str, set[int]] = {}
    for sides, left, right in _opposite_sides(split):
        shared.setdefault(sides, set()).update(np.intersect1d(left, right).tolist())
    return [
        f"{sides.capitalize()} share {_listed(walk_names(walks.iloc[sorted(rows)]), noun)}."
        for sides, rows in shared.items()
        if rows
    ]


def _shared_videos(walks: pd.DataFrame, split: Split) -> list[str]:
    """Find the videos in which one person has passes on both sides, in the same clothes."""
    filmed = walks[["subject", VIDEO]].fillna("").to_numpy()
    shared: dict[str, dict[tuple[str, ...], int]] = {}
    for sides, left, right in _opposite_sides(split):
        others = {tuple(filmed[row]) for row in left if all(filmed[row])}
        rows = {tuple(filmed[row]): row for row in right if tuple(filmed[row]) in others}
        shared.setdefault(sides, {}).update(rows)
    return [
        f"{sides.capitalize()} share {counted(len(rows), 'video')}: each has passes of it, as "
        f"with {walk_names(walks.iloc[[min(rows.values())]])[0]}."
        for sides, rows in shared.items()
        if rows
    ]


def _duplicates_in(
    walks: pd.DataFrame, split: Split, duplicates: pd.DataFrame
) -> Iterator[_Duplicate]:
    used = np.union1d(split.train, split.test)
    pairs = duplicates[duplicates["first"].isin(used) & duplicates["second"].isin(used)]
    if pairs.empty:
        return
    opposite = [(sides, set(left), set(right)) for sides, left, right in _opposite_sides(split)]
    names = [
        f"{name} ({source})"
        for name, source in zip(walk_names(walks), walks["source"], strict=True)
    ]
    for first, second, frames in pairs[["first", "second", "shared"]].itertuples(index=False):
        sides, later = next(
            (
                (sides, b)
                for sides, left, right in opposite
                for a, b in ((first, second), (second, first))
                if a in left and b in right
            ),
            ("", second),
        )
        where = f"across {sides}" if sides else "on one side"
        text = f"{names[first]} and {names[second]} are duplicates, with {frames} frames alike"
        yield _Duplicate(later, sides, f"{text}, {where}")


def _first_sentences(clauses: list[str]) -> list[str]:
    """Return the first clauses as sentences, and count the others."""
    sentences = [f"{clause}." for clause in clauses[:_MOST_LISTED]]
    if len(clauses) > _MOST_LISTED:
        sentences.append(f"{len(clauses) - _MOST_LISTED:,} more pairs are like these.")
    return sentences


def _listed(names: list[str], noun: str) -> str:
    more = " and more" if len(names) > 3 else ""
    return f"{counted(len(names), noun)}: {', '.join(names[:3])}{more}"
