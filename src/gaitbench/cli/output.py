"""Printing results as JSON, and keeping standard output for that JSON alone."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from ..harness.results.entries import Entry


@contextmanager
def result_stream(as_json: bool) -> Iterator[TextIO]:
    """Yield standard output. With `as_json`, all other printing goes to standard error.

    That includes what a model's compiled code prints.
    """
    if not as_json:
        yield sys.stdout
        return
    sys.stdout.flush()
    # Standard output is not restored, since a model may still print as the process ends.
    with os.fdopen(os.dup(1), "w") as stream, redirect_stdout(sys.stderr):
        os.dup2(2, 1)
        yield stream


def print_entries_json(entries: "Sequence[Entry]") -> None:
    """Print a list with an object for each submission."""
    from ..harness.results.report.documents import documents

    print(json.dumps(documents(entries)))


def print_entry_json(entry: "Entry") -> None:
    """Print the object of one entry's submission."""
    from ..harness.results.report.documents import submission_document

    print(json.dumps(submission_document(entry.submission.name, [entry])))
