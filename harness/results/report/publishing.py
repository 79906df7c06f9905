"""Copies of rows that are safe to give to others: they have no secret and no folder's name.

Every text in every column is cleaned, so a new column needs no change here.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from sqlmodel import SQLModel

from ...redaction import redacted, redacted_command
from ..db.storable import redacted_submission
from ..db.tables import Board, Result, Submission
from ..entries import Entry
from ..legacy.exports import without_walk_folders
from .private_paths import PathRedactor, cut_source

Row = TypeVar("Row", bound=SQLModel)


def public_row(row: Row, submission: Submission | None = None) -> Row:
    """Return a clean copy. Clean a submission before its results, and pass it with them."""
    fields: dict[str, Any] = {name: getattr(row, name) for name in type(row).model_fields}
    submission = row if isinstance(row, Submission) else submission
    paths = PathRedactor(submission.files, submission.sources) if submission else PathRedactor()
    cleaned: dict[str, Any] = {}
    if isinstance(row, Submission):
        sources, fields["parameters"] = redacted_submission(row.sources, row.parameters)
        cleaned["sources"] = {name: cut_source(code) for name, code in sources.items()}
    elif isinstance(row, Result):
        cleaned["command"] = paths.cut_command(redacted_command(row.command))
    elif isinstance(row, Board):
        fields["audit"] = list(map(without_walk_folders, row.audit))
    rest = {name: value for name, value in fields.items() if name not in cleaned}
    if row is not submission:
        paths = (
            PathRedactor()
        )  # Or `rank1/nm` would be a path, if the model read from a folder `nm`.
    return type(row)(**paths.cut(redacted(rest, by_name=False)), **cleaned)


def public_rows(rows: Iterable[SQLModel]) -> Iterator[SQLModel]:
    """Yield a clean copy of each row. A submission must come before its results."""
    submissions: dict[str, Submission] = {}
    for row in rows:
        if isinstance(row, Submission):
            submissions[row.id] = row
        yield public_row(row, submissions[row.submission_id] if isinstance(row, Result) else None)


def public_entry(entry: Entry, board: Board) -> Entry:
    """Return a clean copy of an entry, on a board that is clean already."""
    submission = public_row(entry.submission)
    results, repeats = (
        [public_row(result, entry.submission) for result in runs]
        for runs in (entry.results, entry.repeats)
    )
    copy = replace(entry, submission=submission, board=board, results=results, repeats=repeats)
    copy.details = [public_row(detail) for detail in entry.details]
    return copy
