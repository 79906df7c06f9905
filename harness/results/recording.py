"""Writing a result."""

import io
import math
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlmodel import Session, select, update

from ..metrics.scorecard import Scorecard
from .database import transaction
from .entries import Entry
from .tables import Board, Detail, Result, Submission

INTENSITY_TOLERANCE = 5e-4
"""Of white. Resizing differs between processors by a grey level, at a few of the edge's pixels."""


@dataclass(frozen=True)
class Run:
    """How a result came about."""

    protocol: str
    seed: int
    training: str
    command: str
    cost: dict[str, Any]
    versions: dict[str, str]
    curves: Mapping[str, Sequence[tuple[int, float]]]
    attempt_id: str | None = None


def record(submission: Submission, board: Board, run: Run, card: Scorecard) -> str:
    """Store a result on the board that matches `board`, and return its id.

    The same submission with the same scores keeps its row. With other scores, it replaces it.
    If it was withdrawn from this board, it stays withdrawn, whatever the seed.
    """
    facts = asdict(run)
    curves = {
        name: [[step, value if math.isfinite(value) else None] for step, value in points]
        for name, points in facts.pop("curves").items()
    }
    metrics = {name: list(astuple(estimate)) for name, estimate in card.metrics.items()}
    sums, outcomes = _packed(card.sums), _packed(card.outcomes)
    with transaction(write=True) as session:
        board = matching_board(session, board)
        session.merge(submission)
        session.flush()
        keys: dict[str, Any] = {"submission_id": submission.id, "board_id": board.id}
        withdrawn = any(session.exec(select(Result.withdrawn).filter_by(**keys)).all())
        if earlier := session.exec(select(Result).filter_by(**keys, seed=run.seed)).first():
            if earlier.metrics == metrics:
                earlier.protocol = run.protocol
                return earlier.id
            session.delete(earlier)
            session.flush()
        shown: dict[str, Any] = {"headline": card.headline, "metrics": metrics, "notes": card.notes}
        shown |= {"score": metrics.get(card.headline[0], [None])[0], "withdrawn": withdrawn}
        result = Result(**keys | facts | shown, id=uuid.uuid4().hex, sums=sums)
        session.add(result)
        session.flush()
        session.add(
            Detail(
                result_id=result.id,
                subjects=card.subjects,
                tables=[vars(table) for table in card.tables],
                matrices=[vars(matrix) for matrix in card.matrices],
                charts=[vars(chart) for chart in card.charts],
                curves=curves,
                outcomes=outcomes,
            )
        )
        return result.id


def set_withdrawn(entries: Sequence[Entry], withdrawn: bool) -> None:
    """Withdraw or restore entries. All seeds go together, or the best could be left alone."""
    with transaction(write=True) as session:
        for entry in entries:
            keys = {"submission_id": entry.submission.id, "board_id": entry.board.id}
            session.exec(update(Result).filter_by(**keys).values(withdrawn=withdrawn))


def matching_board(session: Session, board: Board) -> Board:
    ours = np.frombuffer(board.intensities, "<f4")
    for other in session.exec(select(Board).where(Board.key == board.key)):
        theirs = np.frombuffer(other.intensities, "<f4")
        if np.allclose(ours, theirs, rtol=0, atol=INTENSITY_TOLERANCE):
            other.published = board.published or other.published
            return other
    return session.merge(board)


def _packed(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()
