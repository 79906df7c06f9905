"""Moving results between installations, in a zip file."""

from collections.abc import Iterator, Sequence
from datetime import UTC
from pathlib import Path
from typing import get_args

import pandas as pd
from sqlmodel import SQLModel

from ...harness.errors import GaitbenchError
from ...harness.files.output_files import replacing
from ...harness.observer import Observer
from ...harness.results.archive import archive_file, validate
from ...harness.results.archive.importing import OnConflict, merge
from ...harness.results.db.database import transaction, with_retries
from ...harness.results.db.tables import Detail, Result, Submission
from ...harness.results.entries import Entry, hides_outcomes
from ...harness.results.mlflow.mirror import Mirror
from ...harness.results.redo.stored import IMPORTED, archived_recipe
from ...harness.results.rows import copy_row
from .stored import stored_entries


def export_archive(
    file: str | Path, protocols: str | Sequence[str], observer: Observer
) -> pd.DataFrame:
    """Write results to a zip file, and return a row for each."""
    path = Path(file).expanduser()
    if path.exists() and not archive_file.is_archive(path):
        raise GaitbenchError(f"{path} exists, and is no earlier export. Pick another name.")
    entries = [entry for entry in stored_entries(protocols) if not entry.first.withdrawn]
    # A competition's public board has no outcomes, so an import could not check its results.
    entries = [entry for entry in entries if not hides_outcomes(entry.board)]
    if not entries:
        raise GaitbenchError("There are no such results to export. List them: gaitbench results")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, observer.say):
            archive_file.write_archive(path, _rows(entries))
    except OSError as error:
        raise GaitbenchError(f"Can't write {path}: {error.strerror}. Pick another place.") from None
    return _table([(entry.submission, result) for entry in entries for result in entry.runs])


def import_archive(file: str | Path, on_conflict: OnConflict, observer: Observer) -> pd.DataFrame:
    """Check and store all the results in a zip file, or none. Return a row for each."""
    if on_conflict not in get_args(OnConflict):
        raise GaitbenchError(f"--on-conflict is {on_conflict!r}. Say refuse, keep, add or replace.")
    path = Path(file).expanduser()
    note = f"{IMPORTED}{path.name}: it was not run here."
    try:
        results = validate.checked_results(archive_file.read_archive(path))
        outcomes = with_retries(lambda: merge(results, on_conflict, note))
    except OSError as error:
        raise GaitbenchError(f"Can't read {path}: {error.strerror}. Check the path.") from None
    except archive_file.InvalidArchiveError as error:
        raise GaitbenchError(
            f"Can't import {path}: {error}. Nothing was imported. "
            "Have it exported again, by the version of gaitbench that you use."
        ) from None
    if {"added", "replaced"} & set(outcomes):
        with Mirror(observer):
            pass
    return _table([(one.submission, one.result) for one in results]).assign(outcome=outcomes)


def _rows(entries: Sequence[Entry]) -> Iterator[SQLModel]:
    yield from {entry.submission.id: entry.submission for entry in entries}.values()
    yield from {entry.board.id: entry.board for entry in entries}.values()
    yield from filter(None, map(archived_recipe, entries))
    for result in (result for entry in entries for result in entry.runs):
        with transaction() as session:  # One at a time, so that writers aren't held up.
            detail = session.get_one(Detail, result.id)
        created = result.created.replace(tzinfo=result.created.tzinfo or UTC)
        yield copy_row(result, created=created, attempt_id=None)
        yield detail


def _table(results: Sequence[tuple[Submission, Result]]) -> pd.DataFrame:
    rows = [(submission.name, result.protocol, result.seed) for submission, result in results]
    return pd.DataFrame(rows, columns=["submission", "protocol", "seed"])
