"""Reading attempts: the submissions that are running, and how earlier ones ended."""

from collections.abc import Sequence
from datetime import UTC, timedelta

from sqlmodel import col, select

from ..errors import GaitbenchError
from .db.database import transaction
from .db.tables import Attempt, Printed, Result, now
from .entries import LIVE, SHORT_ID

UNDER_WAY = ("waiting", "running")
SILENCE = timedelta(seconds=60)
"""A command that has not updated its attempts for this long is assumed to have died."""


def load_attempts(*, most: int | None = None) -> list[Attempt]:
    """Return attempts, newest first. One whose command has died is marked as interrupted."""
    with transaction() as session:
        newest = select(Attempt).order_by(col(Attempt.started).desc()).limit(most)
        attempts = list(session.exec(newest))
    for attempt in attempts:
        # SQLite doesn't store the time zone.
        attempt.started = attempt.started.replace(tzinfo=attempt.started.tzinfo or UTC)
        attempt.heard = attempt.heard.replace(tzinfo=attempt.heard.tzinfo or UTC)
        if attempt.state in UNDER_WAY and now() - attempt.heard > SILENCE:
            attempt.state, attempt.doing = "interrupted", ""
            attempt.failed = {
                **attempt.failed,
                "*": "Its command stopped unexpectedly. Run it again to continue from there.",
            }
    return attempts


def find_attempts(name: str) -> list[Attempt]:
    """Return the attempts with this id, of this batch or of this submission, newest first."""
    found = [one for one in load_attempts() if name in (one.id, one.batch, one.name)]
    if not found:
        raise GaitbenchError(f"No run has the id or name {name}. List them with: gaitbench status")
    return found


def entries_made(attempts: Sequence[Attempt]) -> dict[tuple[str, str], tuple[str, str]]:
    """Return the ids of a board and of an entry, for each attempt's id and protocol that made one.

    An attempt whose outputs were stored already has made none.
    """
    query = select(Result.attempt_id, Result.protocol, Result.board_id, Result.submission_id)
    made = col(Result.attempt_id).in_([attempt.id for attempt in attempts])
    with transaction() as session:
        rows = session.exec(query.where(made, LIVE))
        return {(str(by), name): (board, key[:SHORT_ID]) for by, name, board, key in rows}


def load_output(attempt: str, *, start: int = 0) -> list[str]:
    """Return the pieces of an attempt's output, without the first `start` of them."""
    query = select(Printed.text).where(Printed.attempt_id == attempt, Printed.place >= start)
    with transaction() as session:
        return list(session.exec(query.order_by(col(Printed.place))))
