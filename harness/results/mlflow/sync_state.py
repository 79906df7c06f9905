"""The database's record of what an MLflow store holds, and of who is copying to it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlmodel import and_, col, delete, or_, select

from ...home import home
from ..attempts import SILENCE, UNDER_WAY
from ..db.backends import Claim, claim_file
from ..db.database import claim, transaction
from ..db.tables import Attempt, Mirrored, Result, now
from ..entries import LIVE
from .tracking_store import local_uri, store_name

RUN, OUTPUT, WITHDRAWAL = "", "/output", "/withdrawal"
"""What can be copied of a result. `Mirrored.store` is a store's name followed by one of these."""


@dataclass(frozen=True)
class PendingSync:
    """A result whose run is missing or out of date. `ended` says that its output is complete."""

    result: str
    created: datetime
    withdrawn: bool
    ended: bool


def claim_store(uri: str) -> AbstractContextManager[Claim]:
    """Try to be the only process that copies from this database to a store."""
    if uri == local_uri():
        return claim_file(home() / "mlflow.lock")
    return claim(f"mlflow-{store_name(uri)[:8]}")


def pending(uri: str) -> list[PendingSync]:
    """Return what a store lacks: withdrawals first, and then the newest results."""

    def lacks(part: str) -> Any:
        copied = select(Mirrored.result_id).where(Mirrored.store == store_name(uri) + part)
        return col(Result.id).not_in(copied)

    withdrawn = col(Result.withdrawn)
    over = or_(col(Attempt.state).not_in(UNDER_WAY), col(Attempt.heard) < now() - SILENCE)
    outdated = and_(LIVE, or_(lacks(RUN), and_(over, lacks(OUTPUT))))
    query = (
        select(Result.id, Result.created, withdrawn, over)
        .outerjoin(Attempt, col(Attempt.id) == Result.attempt_id)
        .where(or_(and_(withdrawn, lacks(WITHDRAWAL)), outdated))
        .order_by(withdrawn.desc(), col(Result.created).desc())
    )
    with transaction() as session:
        return [
            PendingSync(result, created.replace(tzinfo=created.tzinfo or UTC), gone, bool(ended))
            for result, created, gone, ended in session.exec(query)
        ]


def mark_unsynced(uri: str, item: PendingSync) -> None:
    """Forget what the store holds of a result, so that an interrupted copy is always redone."""
    names = [store_name(uri) + part for part in (RUN, OUTPUT, WITHDRAWAL)]
    rows = col(Mirrored.result_id) == item.result, col(Mirrored.store).in_(names)
    with transaction(write=True) as session:
        session.exec(delete(Mirrored).where(*rows))


def mark_synced(uri: str, item: PendingSync, run: str) -> None:
    parts = [WITHDRAWAL] if item.withdrawn else [RUN, OUTPUT] if item.ended else [RUN]
    with transaction(write=True) as session:
        for part in parts:
            session.merge(Mirrored(result_id=item.result, store=store_name(uri) + part, run_id=run))
