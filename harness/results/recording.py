"""Storing results, and withdrawing them."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlmodel import Session, col, select, update

from ..identity import describe_changes
from ..metrics.scale import RATE
from ..metrics.scorecard import Scorecard
from .board_identity import matching_board
from .db.database import transaction
from .db.tables import Board, BoardName, Detail, Result, Submission
from .entries import SHORT_ID, Entry
from .redo.recipe import StoredRecipe
from .redo.stored import store_recipe
from .rows import BoardRows, ScoredRun
from .training import TrainingHistory

MOST_CHANGES = 8


@dataclass(frozen=True)
class RunInfo:
    """How a result was made. `Result` and `Detail` describe the fields."""

    protocol: str
    seed: int
    training: TrainingHistory
    command: str
    cost: dict[str, Any]
    versions: dict[str, str]
    curves: Mapping[str, Sequence[tuple[int, float]]]
    attempt_id: str | None = None
    lent: bool = False
    weights_digest: str | None = None
    output_summary: list[float] | None = None


@dataclass(frozen=True)
class Recorded:
    """The ids of the stored results. If they make a new row, `change` says what changed."""

    results: list[str]
    change: str


def record(
    submission: Submission,
    board: Board,
    run: RunInfo,
    card: Scorecard,
    recipe: StoredRecipe | None = None,
) -> str:
    """Store one run as `record_seeds` does, and return its result's id."""
    return record_seeds(submission, board, [scored(run, card)], recipe).results[0]


def record_seeds(
    submission: Submission,
    board: Board,
    runs: Sequence[ScoredRun],
    recipe: StoredRecipe | None = None,
) -> Recorded:
    """Store the seeds of one model on the board that matches `board`.

    No stored result is changed. Outputs that are stored already add nothing, and other outputs
    make a new row. A model that was withdrawn from this board stays withdrawn.
    """
    with transaction(write=True) as session:
        return append_seeds(session, submission, board, runs, recipe)


def append_seeds(
    session: Session,
    submission: Submission,
    board: Board,
    runs: Sequence[ScoredRun],
    recipe: StoredRecipe | None,
) -> Recorded:
    """Do what `record_seeds` does, as a part of the caller's transaction."""
    board = matching_board(session, board)
    board.add_chance(runs[0].chance)
    session.flush()
    rows = BoardRows(session, submission, board.id)
    placed = rows.place(runs)
    new = next((row for row, _ in placed if not row.results), None)
    change = _change(session, board, new.submission, runs) if new else ""
    results = [rows.append(row, run, rescore=True) for row, run in placed]
    if recipe:
        for row in {row for row, _ in placed}:
            store_recipe(session, row.submission, board.id, recipe)
    if (name := runs[0].result.protocol) not in (board.protocol, results[0].protocol):
        session.merge(BoardName(board_id=board.id, name=name))
    return Recorded([result.id for result in results], change)


def scored(run: RunInfo, card: Scorecard) -> ScoredRun:
    """Return a run in the form in which it is stored."""
    fields: dict[str, Any] = asdict(run)
    fields |= {"training": run.training.text, "training_kinds": run.training.kinds}
    curves = {
        name: [[step, value if math.isfinite(value) else None] for step, value in points]
        for name, points in fields.pop("curves").items()
    }
    metrics = {name: list(astuple(estimate)) for name, estimate in card.metrics.items()}
    result = Result(
        **fields,
        headline=card.headline,
        score=metrics.get(card.headline[0], [None])[0],
        metrics=metrics,
        notes=card.notes,
        sums=_packed(card.sums),
        scales={name: asdict(scale) for name, scale in card.scales.items() if scale != RATE},
        draws=_packed(card.draws),
    )
    detail = Detail(
        result_id="",  # It is set when the result is stored.
        subjects=card.subjects,
        tables=[vars(table) for table in card.tables],
        matrices=[vars(matrix) for matrix in card.matrices],
        charts=[vars(chart) for chart in card.charts],
        curves=curves,
        outcomes=_packed(card.outcomes),
    )
    return ScoredRun(result, detail, card.chance)


def _change(session: Session, board: Board, new: Submission, runs: Sequence[ScoredRun]) -> str:
    """Say how a new row differs from the nearest earlier one of its name, if there is one."""
    query = select(Result).join(Submission).where(Submission.name == new.name)
    query = query.where(Result.board_id == board.id).order_by(col(Result.created).desc())
    same_model = query.where(
        Submission.model_id == new.model_id, Result.seed == runs[-1].result.seed
    )
    earlier = session.exec(same_model.limit(1)).first() or session.exec(query.limit(1)).first()
    if earlier is None:
        return ""
    old = session.get_one(Submission, earlier.submission_id)
    if old.identity is None or new.identity is None:
        changes = ["that one has no record of what its model read"]
    elif changes := describe_changes(old.identity, new.identity):
        if len(changes) > MOST_CHANGES:
            changes[MOST_CHANGES:] = [f"and {len(changes) - MOST_CHANGES:,} more"]
    elif old.model_id != new.model_id:
        changes = ["its options changed"]
    elif earlier.weights_digest != runs[-1].result.weights_digest:
        changes = ["the same training gave other weights"]
    elif earlier.cost.get("optimised") != runs[-1].result.cost.get("optimised"):
        changes = ["it was optimised in another way, and rounding changed a score"]
    else:
        changes = ["the same model gave other outputs"]
    ours, theirs = new.id[:SHORT_ID], old.id[:SHORT_ID]
    return f"This is a new row, {ours}. The earlier {theirs} stays: {'; '.join(changes)}."


def set_withdrawn(entries: Sequence[Entry], withdrawn: bool) -> None:
    """Withdraw or restore entries. All seeds go together, or the best could be left alone."""
    with transaction(write=True) as session:
        for entry in entries:
            keys = {"submission_id": entry.submission.id, "board_id": entry.board.id}
            session.exec(update(Result).filter_by(**keys).values(withdrawn=withdrawn))


def _packed(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, allow_pickle=False, **arrays)
    return buffer.getvalue()
