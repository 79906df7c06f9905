"""The queue of uploads in the database, and each team's limits.

Writers to the database go one at a time, so checking a limit and taking a slot is one step.
"""

from collections.abc import Sequence
from datetime import UTC, datetime

import pandas as pd
from sqlmodel import Session, col, func, select, update

from ...harness.results.db.database import transaction, with_retries
from ...harness.results.db.tables import Upload, now
from ...protocols.competition.storage import CompetitionStorage
from .messages import (
    FAILURES,
    EntryStatus,
    Failure,
    IntakeInfo,
    Refusal,
    RefusalError,
    Score,
    State,
    TeamStatus,
)
from .settings import JobSpec, upload_folder
from .teams import team_of

FAILED_TRIALS_A_DAY = 20
"""A failed trial is no entry, but it does use the machine."""
PENDING = col(Upload.state).in_(["waiting", "trial", "running"])


def team_status(info: IntakeInfo, token: str) -> TeamStatus:
    """Return a team's entries, and what is left of its limits."""
    with transaction() as session:
        return _team_status(session, info, team_of(session, token))


def entry_status(token: str, upload_id: str) -> EntryStatus:
    """Return one of a team's entries. Another team's is refused as if it didn't exist."""
    with transaction() as session:
        team, upload = team_of(session, token), session.get(Upload, upload_id)
        if upload is None or upload.team != team:
            raise RefusalError("unknown", "Your team has no entry with that id.")
        return _entry_status(upload, _pending_numbers(session))


def add_upload(info: IntakeInfo, token: str, upload_id: str, job: JobSpec) -> EntryStatus:
    """Put an upload at the end of the queue, unless its team may send no more."""
    with transaction(write=True) as session:
        status = _team_status(session, info, team_of(session, token))
        if status.refusal:
            raise RefusalError(status.refusal.error, status.refusal.message)
        upload = Upload(
            id=upload_id,
            number=1 + (session.exec(select(func.max(Upload.number))).one() or 0),
            team=status.team,
            competition=info.competition,
            job=job.model_dump(),
        )
        session.add(upload)
        return _entry_status(upload, _pending_numbers(session))


def pending_uploads() -> list[Upload]:
    """Return the uploads that have not ended, oldest first."""
    with transaction() as session:
        return list(session.exec(select(Upload).where(PENDING).order_by(col(Upload.number))))


def advance(
    session: Session,
    upload_id: str,
    state: State,
    *,
    error: Failure | None = None,
    scores: Sequence[Score] = (),
) -> bool:
    """Set an upload's state, and return whether it was set. One that has ended never changes.

    An upload that fails counts as an entry only if its real run had started.
    """
    changed = update(Upload).where(col(Upload.id) == upload_id, PENDING)
    if state == "failed":
        changed = changed.values(counted=col(Upload.state) == "running")
    values = {"state": state, "error": error, "scores": [score.model_dump() for score in scores]}
    return bool(session.exec(changed.values(**values)).rowcount)


def set_state(
    upload_id: str, state: State, *, error: Failure | None = None, scores: Sequence[Score] = ()
) -> bool:
    """Call `advance` in a transaction of its own. It waits for a database that is away."""

    def write() -> bool:
        with transaction(write=True) as session:
            return advance(session, upload_id, state, error=error, scores=scores)

    return with_retries(write)


def list_uploads() -> pd.DataFrame:
    """Return a row for each upload, oldest first."""
    with transaction() as session:
        uploads = session.exec(select(Upload).order_by(col(Upload.number))).all()
    rows = [
        [
            *(one.id, one.team, one.job["name"], _created(one), one.state, one.error or ""),
            one.counted,
            " ".join(dict.fromkeys(score["entry"] for score in one.scores)),
            str(upload_folder(one.id)),
        ]
        for one in uploads
    ]
    columns = ["id", "team", "name", "created", "state", "error", "counted", "entry", "folder"]
    return pd.DataFrame(rows, columns=columns)


def _team_status(session: Session, info: IntakeInfo, team: str) -> TeamStatus:
    query = select(Upload).filter_by(team=team, competition=info.competition)
    uploads, moment = session.exec(query.order_by(col(Upload.number).desc())).all(), now()
    today = [upload for upload in uploads if _created(upload).date() == moment.date()]
    left, left_today = _left(info.total, uploads), _left(info.per_day, today)
    error, message, tomorrow = "limit", "", "Send the next one after 00:00 UTC."
    if info.deadline and moment > info.deadline:
        error, message = "closed", f"The deadline was {info.deadline:%Y-%m-%d %H:%M:%S} UTC."
    elif info.competition and CompetitionStorage(info.competition).revealed:
        error, message = "closed", f"The competition {info.competition} has ended."
    elif left == 0:
        message = f"{team} has used all its entries: {info.total}."
    elif left_today == 0:
        message = f"{team} has used all of today's entries: {info.per_day}. {tomorrow}"
    elif sum(not upload.counted for upload in today) >= FAILED_TRIALS_A_DAY:
        message = f"{FAILED_TRIALS_A_DAY} entries ended before their real run today. {tomorrow}"
    pending = _pending_numbers(session)
    return TeamStatus(
        team=team,
        left_today=left_today,
        left=left,
        refusal=Refusal(error=error, message=message) if message else None,
        entries=[_entry_status(upload, pending) for upload in uploads],
    )


def _left(limit: int | None, uploads: Sequence[Upload]) -> int | None:
    return None if limit is None else max(limit - sum(upload.counted for upload in uploads), 0)


def _pending_numbers(session: Session) -> Sequence[int]:
    return session.exec(select(Upload.number).where(PENDING)).all()


def _entry_status(upload: Upload, pending: Sequence[int]) -> EntryStatus:
    ahead = sum(number < upload.number for number in pending)
    status = EntryStatus.model_validate(
        upload.model_dump()
        | {"name": upload.job["name"], "file": upload.job["file"], "created": _created(upload)}
        | {"ahead": ahead if upload.state == "waiting" else None, "message": None}
    )
    status.message = FAILURES[status.error] if status.error else None
    return status


def _created(upload: Upload) -> datetime:
    # SQLite doesn't store the time zone.
    return upload.created.replace(tzinfo=upload.created.tzinfo or UTC).astimezone(UTC)
