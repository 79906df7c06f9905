"""Adding results from elsewhere to the database, all or none."""

import uuid
from collections.abc import Sequence
from datetime import UTC
from typing import Any, Literal, TypeVar

import numpy as np
from sqlmodel import Session, SQLModel, select

from ..errors import GaitbenchError
from .bundle import UnsoundError
from .carried import Carried
from .database import transaction
from .recording import matching_board
from .tables import Board, Detail, Result, Submission

OnConflict = Literal["refuse", "keep", "replace"]
Outcome = Literal["added", "present", "kept", "replaced"]
Row = TypeVar("Row", bound=SQLModel)

_MOST_LISTED = 10


def merge(results: Sequence[Carried], on_conflict: OnConflict, note: str) -> list[Outcome]:
    """Return what became of each result. Those that are stored gain the note."""
    with transaction(write=True) as session:
        outcomes = [_merge(session, one, on_conflict == "replace", note) for one in results]
        conflicts = [one for one, how in zip(results, outcomes, strict=True) if how == "kept"]
        if conflicts and on_conflict == "refuse":
            listed = "".join(f"\n  - {one}" for one in conflicts[:_MOST_LISTED])
            raise GaitbenchError(
                f"Nothing was imported: {len(conflicts):,} of the results have other scores here."
                f"{listed}\nAdd --on-conflict keep to keep yours, or --on-conflict replace."
            )
    return outcomes


def copied(row: Row, **changes: Any) -> Row:
    """Return a row that belongs to no session."""
    return type(row)(**{name: getattr(row, name) for name in type(row).model_fields} | changes)


def _merge(session: Session, carried: Carried, replace: bool, note: str) -> Outcome:
    result, board = carried.result, _board(session, carried)
    _add_submission(session, carried)
    keys: dict[str, Any] = {"submission_id": carried.submission.id, "board_id": board.id}
    seeds = session.exec(select(Result).filter_by(**keys)).all()
    withdrawn = any(seed.withdrawn for seed in seeds)
    earlier = next((seed for seed in seeds if seed.seed == result.seed), None)
    if earlier and _same_scores(earlier, result):
        return "present"
    if earlier and not replace:
        return "kept"
    _check_subjects(session, carried, board)
    if earlier:
        session.delete(earlier)
        session.flush()
    stored = copied(
        result,
        **keys,
        id=uuid.uuid4().hex,
        created=result.created.replace(tzinfo=result.created.tzinfo or UTC).astimezone(UTC),
        score=result.metrics[result.headline[0]][0],
        notes=[*result.notes, note],
        withdrawn=withdrawn,
        attempt_id=None,
    )
    session.add(stored)
    session.flush()
    session.add(copied(carried.detail, result_id=stored.id))
    return "replaced" if earlier else "added"


def _board(session: Session, carried: Carried) -> Board:
    """Return the board that it belongs on. One that was here stays as it was."""
    theirs = carried.board
    marks = ("complete", "synthetic", "composed", "self_reported")
    twin = session.get(Board, theirs.id)
    unlike = twin and (twin.key, twin.intensities) != (theirs.key, theirs.intensities)
    kin = session.exec(select(Board).where(Board.key == theirs.key)).first()
    if kin:
        unlike = unlike or len(kin.intensities) != len(theirs.intensities)
        unlike = unlike or any(getattr(kin, mark) != getattr(theirs, mark) for mark in marks)
    if unlike:
        raise UnsoundError(f"the board of {carried} has the hash of another board here")
    board = matching_board(session, copied(theirs))
    if board not in session.new:
        session.refresh(board, ["published"])
    session.flush()
    return board


def _add_submission(session: Session, carried: Carried) -> None:
    theirs, ours = carried.submission, session.get(Submission, carried.submission.id)
    if ours is None:
        session.add(copied(theirs))
    elif (ours.name, ours.self_reported) != (theirs.name, theirs.self_reported):
        raise UnsoundError(f"{carried} has the id of another submission here, {ours.name!r}")


def _check_subjects(session: Session, carried: Carried, board: Board) -> None:
    """Ranking pairs a board's results subject by subject."""
    on_board = select(Detail.subjects).join(Result).where(Result.board_id == board.id)
    subjects = session.exec(on_board.limit(1)).first()
    if subjects is not None and len(subjects) != len(carried.detail.subjects):
        raise UnsoundError(f"{carried} has other subjects than the rest of its board")


def _same_scores(ours: Result, theirs: Result) -> bool:
    """Forgive the rounding of another processor or another SciPy."""
    if ours.metrics.keys() != theirs.metrics.keys():
        return False
    both = np.array([[ours.metrics[name], theirs.metrics[name]] for name in ours.metrics], float)
    return np.allclose(both[:, 0], both[:, 1], rtol=0, atol=1e-9, equal_nan=True)
