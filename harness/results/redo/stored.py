"""Storing recipes in the database, and reading the recipes of entries."""

import getpass
import os
from collections.abc import Sequence
from contextlib import suppress

from pydantic import ValidationError
from sqlmodel import Session

from ...errors import GaitbenchError
from ...hashing import fingerprint
from ...home import home
from ..db.backends import PostgreSQL
from ..db.database import backend, transaction
from ..db.tables import RedoRecipe, Submission
from ..entries import Entry, title
from ..report.publishing import public_row
from .from_command import NoRecipeError, recipe_from_command
from .public import for_archive
from .recipe import Original, ProtocolRecipe, RedoJob, StoredRecipe

IMPORTED = "Imported from "
"""How the note starts that every imported result gains."""


def author() -> str:
    """Return a hash that tells this user's runs in this home from those of a colleague."""
    with suppress(OSError, KeyError):  # A container's user may have no name.
        return fingerprint(str(home()), getpass.getuser())
    return fingerprint(str(home()), os.getuid())


def store_recipe(
    session: Session, submission: Submission, board: str, stored: StoredRecipe
) -> None:
    """Store an entry's recipe. It replaces an earlier one, as the user's files may have moved."""
    if not stored.is_copy or session.get(RedoRecipe, (submission.id, board)) is None:
        texts = {
            key: text for key, text in stored.texts.items() if submission.sources.get(key) != text
        }
        content = stored.model_copy(update={"texts": texts}).model_dump(mode="json")
        session.merge(RedoRecipe(submission_id=submission.id, board_id=board, content=content))


def imported_recipe(row: RedoRecipe) -> StoredRecipe:
    """Check an archive's recipe. Only the source that an entry's page shows can ever be run."""
    given = StoredRecipe.model_validate(row.content)
    return StoredRecipe(
        recipe=given.recipe.without_origins(), protocol=given.protocol, is_copy=True
    )


def archived_recipe(entry: Entry) -> RedoRecipe | None:
    """Return the row of an entry's recipe as an archive holds it, if it has a valid one."""
    with suppress(ValidationError):
        if stored := _stored(entry):
            content = for_archive(stored, entry.submission).model_dump(mode="json")
            key, board = entry.submission.id, entry.board.id
            return RedoRecipe(submission_id=key, board_id=board, content=content)
    return None


def redo_jobs(entries: Sequence[Entry], *, published: bool = False) -> list[RedoJob]:
    """Return the jobs that redo some entries. Entries of one recipe share a job, and so a fit.

    With `published`, a job holds no more than an archive does.
    """
    jobs: list[RedoJob] = []
    for entry in entries:
        job = _checked_job(entry, published)
        if shared := next((other for other in jobs if _can_join(job, other)), None):
            shared.originals.extend(job.originals)
        else:
            jobs.append(job)
    return jobs


def _checked_job(entry: Entry, published: bool) -> RedoJob:
    try:
        return _job(entry, published)
    except NoRecipeError as error:
        reason = str(error)
    except ValidationError:
        reason = "its record is damaged, or is from a newer gaitbench"
    raise GaitbenchError(f"Can't redo {entry.id} on {entry.first.protocol}: {reason}.")


def _job(entry: Entry, published: bool) -> RedoJob:
    submission = entry.submission
    if submission.private_source:
        raise NoRecipeError("its source is private, and only the intake that received it has it")
    if stored := _stored(entry):
        foreign = stored.author != author()
    else:
        stored = recipe_from_command(entry)
        notes = (note for run in entry.runs for note in run.notes)
        foreign = isinstance(backend(), PostgreSQL) or any(n.startswith(IMPORTED) for n in notes)
    if published:
        with transaction() as session:  # The entry's own may be a public copy already.
            submission = session.get_one(Submission, submission.id)
        stored, submission = for_archive(stored, submission), public_row(submission)
    texts = submission.sources | stored.texts
    contents = {k: texts[k].encode(errors="replace") for k in stored.recipe.files if k in texts}
    return RedoJob(stored.recipe, [original_of(entry, stored.protocol)], contents, foreign)


def _stored(entry: Entry) -> StoredRecipe | None:
    with transaction() as session:
        row = session.get(RedoRecipe, (entry.submission.id, entry.board.id))
    return StoredRecipe.model_validate(row.content) if row else None


def original_of(entry: Entry, protocol: ProtocolRecipe | None) -> Original:
    """Return what a redo is compared with."""
    identity = entry.submission.identity
    return Original(
        id=entry.submission.id,
        name=entry.submission.name,
        protocol=protocol,
        title=title(entry.board, entry.first.protocol),
        board=entry.board.id,
        board_key=entry.board.key,
        headline=entry.first.headline[0],
        scores={run.seed: {m: v[0] for m, v in run.metrics.items()} for run in entry.runs},
        rounded=entry.submission.run_by_owner,
        versions=entry.first.versions,
        identity=identity and {k: part for k, part in identity.items() if isinstance(part, dict)},
        optimised=entry.first.cost.get("optimised", {}),
    )


def _can_join(job: RedoJob, other: RedoJob) -> bool:
    """Tell whether one `submit` makes the entries of both. Its results are told apart by key."""
    (ours,), theirs = job.originals, other.originals
    return (
        job.recipe.run.command == "submit"
        and (job.recipe, job.contents, job.foreign) == (other.recipe, other.contents, other.foreign)
        and (ours.id, max(ours.scores)) == (theirs[0].id, max(theirs[0].scores))
        and ours.optimised == theirs[0].optimised
        and _key(ours) not in map(_key, theirs)
    )


def _key(original: Original) -> str | None:
    return original.protocol.key if original.protocol else None
