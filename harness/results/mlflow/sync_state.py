"""What an MLflow store holds of each result, and what it is still owed."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlmodel import and_, col, delete, or_, select

from ..attempts import SILENCE, UNDER_WAY
from ..db.database import transaction
from ..db.tables import Attempt, Mirrored, Result, now
from ..entries import LIVE

RUN, OUTPUT, WITHDRAWAL = "", "/output", "/withdrawal"
"""Each, after the store's name, is the `Mirrored.store` of a row that says that it has arrived."""


@dataclass(frozen=True)
class PendingSync:
    """A result whose run is not as it should be. With `ended`, its attempt's output is whole."""

    result: str
    created: datetime
    withdrawn: bool
    ended: bool


def debts(store: str) -> list[PendingSync]:
    """Return withdrawals first, and then the newest results."""

    def lacks(part: str) -> Any:
        return col(Result.id).not_in(
            select(Mirrored.result_id).where(Mirrored.store == store + part)
        )

    withdrawn = col(Result.withdrawn)
    over = or_(col(Attempt.state).not_in(UNDER_WAY), col(Attempt.heard) < now() - SILENCE)
    query = (
        select(Result.id, Result.created, withdrawn, over)
        .outerjoin(Attempt, col(Attempt.id) == Result.attempt_id)
        .where(
            or_(
                and_(withdrawn, lacks(WITHDRAWAL)),
                and_(LIVE, or_(lacks(RUN), and_(over, lacks(OUTPUT)))),
            )
        )
        .order_by(withdrawn.desc(), col(Result.created).desc())
    )
    with transaction() as session:
        return [
            PendingSync(result, created.replace(tzinfo=created.tzinfo or UTC), gone, bool(ended))
            for result, created, gone, ended in session.exec(query)
        ]


def begin(store: str, debt: PendingSync) -> None:
    """Forget what the store holds, so that a copy that is cut short is owed whatever follows."""
    names = [store + part for part in (RUN, OUTPUT, WITHDRAWAL)]
    rows = col(Mirrored.result_id) == debt.result, col(Mirrored.store).in_(names)
    with transaction(write=True) as session:
        session.exec(delete(Mirrored).where(*rows))


def mark_synced(store: str, debt: PendingSync, run: str) -> None:
    parts = [WITHDRAWAL] if debt.withdrawn else [RUN, OUTPUT] if debt.ended else [RUN]
    with transaction(write=True) as session:
        for part in parts:
            session.merge(Mirrored(result_id=debt.result, store=store + part, run_id=run))
