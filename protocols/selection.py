"""Choosing rows of a walk table.

A selection maps columns to terms, and a walk must satisfy every column. A list of selections is
their union. A column's terms are any of:

    "nm"                  that label
    "*bg*"                a pattern
    "001..074"            numbers in a range, and "1..99 by 2" every second one
    "first 9"             the first labels in natural order, and "first 60%" a share of them
    "not TERM"            all but those

A term that fits a video's run also fits its passes, whose runs are such as "01-pass2".
"""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import PlainValidator

from ..harness.arrays import Bools
from ..harness.data.recordings import PASS_IN_RUN
from ..harness.natural_sort import natural_key

Clauses = list[dict[str, list[str]]]

_RANGE = re.compile(r"([0-9]{1,18})\s*\.\.\s*([0-9]{1,18})(?: by ([1-9][0-9]{0,8}))?")
_FIRST = re.compile(r"first ([0-9]{1,9})(%?)")
_NUMBER = re.compile(r"[0-9]{1,18}")


class ParsedSelection(Clauses):
    """The value of a `Selection` field. By this class, a kind finds all of its selections."""


def _clauses(value: Any) -> Clauses:
    clauses = value if isinstance(value, list) else [value]
    if not clauses or not all(isinstance(clause, dict) for clause in clauses):
        raise ValueError('write a table such as { condition = "nm", run = "01..04" }')
    return ParsedSelection(
        {column.lower(): _terms(column, terms) for column, terms in clause.items()}
        for clause in clauses
    )


def _terms(column: str, value: Any) -> list[str]:
    terms = value if isinstance(value, list) else [value]
    if not terms or not all(isinstance(term, str) for term in terms):
        raise ValueError(f'labels are text, so put the {column} in quotes: "007" is not 7')
    return [term.strip() for term in terms]


Selection = Annotated[Clauses, PlainValidator(_clauses)]
"""The type of a kind's key that chooses walks, such as `{ condition = "nm", run = "01..04" }`."""
EVERYTHING: Clauses = ParsedSelection([{}])


def select(walks: pd.DataFrame, selection: Clauses) -> Bools:
    """Return, for each walk, whether a selection holds it."""
    chosen = np.zeros(len(walks), dtype=bool)
    for clause in selection:
        fits = np.ones(len(walks), dtype=bool)
        for column, terms in clause.items():
            labels = _labels(walks, column)
            wanted = [term for term in terms if not term.startswith("not ")]
            kept = set().union(*(_matches(t, labels, column) for t in wanted or ["*"]))
            for term in set(terms) - set(wanted):
                kept -= _matches(term.removeprefix("not "), labels, column)
            fits &= walks[column].isin(kept).to_numpy()
        chosen |= fits
    return chosen


def columns(selection: Clauses) -> set[str]:
    """Return the columns that a selection reads."""
    return {column for clause in selection for column in clause}


def unmatched(walks: pd.DataFrame, selection: Clauses) -> Iterator[str]:
    """Yield a sentence for each term that fits no walk, which is usually a typing mistake."""
    for clause in selection:
        for column, terms in clause.items():
            if column not in walks:
                continue
            labels = _labels(walks, column)
            for term in terms:
                if not _matches(term.removeprefix("not "), labels, column):
                    some = ", ".join(labels if len(labels) <= 12 else [*labels[:12], "..."])
                    yield f'no walk has the {column} "{term}" (there are: {some})'


def _labels(walks: pd.DataFrame, column: str) -> list[str]:
    return sorted(map(str, walks[column].unique()), key=natural_key)


def _matches(term: str, labels: list[str], column: str) -> set[str]:
    if column != "run" or "pass" in term:
        return _exact_matches(term, labels, column)
    runs = {label: PASS_IN_RUN.sub("", label) for label in labels}
    found = _exact_matches(term, list(dict.fromkeys(runs.values())), column)
    return {label for label, run in runs.items() if run in found}


def _exact_matches(term: str, labels: list[str], column: str) -> set[str]:
    if term in labels and column == "subject":
        return {term}
    if span := _RANGE.fullmatch(term):
        numbers = range(int(span[1]), int(span[2]) + 1, int(span[3] or 1))
        return {label for label in labels if _NUMBER.fullmatch(label) and int(label) in numbers}
    if first := _FIRST.fullmatch(term):
        count = int(first[1])
        return set(labels[: round(count * len(labels) / 100) if first[2] else count])
    if column == "subject":
        return {label for label in labels if fnmatchcase(label, term)}
    if _NUMBER.fullmatch(term):
        # A spreadsheet turns run 01 into 1, and it is the same run.
        return {label for label in labels if _NUMBER.fullmatch(label) and int(label) == int(term)}
    return {label for label in labels if label == term or fnmatchcase(label.lower(), term.lower())}
