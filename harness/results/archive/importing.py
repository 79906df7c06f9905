"""Adding an archive's results to the database. Either all of them are added, or none."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC
from typing import Literal

from sqlmodel import Session, select, update

from ...errors import GaitbenchError
from ..board_identity import matching_board, may_share_id
from ..db.database import transaction
from ..db.tables import Board, Detail, Result, Submission
from ..legacy.old_boards import old_form
from ..redo.stored import store_recipe
from ..rows import BoardRows, ScoredRun, copy_row
from .archive_file import InvalidArchiveError
from .validate import ArchivedResult

OnConflict = Literal["refuse", "keep", "add", "replace"]
Outcome = Literal["added", "present", "kept", "replaced"]

_MOST_LISTED = 10


def merge(results: Sequence[ArchivedResult], on_conflict: OnConflict, note: str) -> list[Outcome]:
    """Store results, each with `note` among its notes, and return what happened to each.

    No stored score is changed: "replace" adds the other result as a new row, and withdraws ours.
    """
    entries: dict[tuple[str, str], list[ArchivedResult]] = defaultdict(list)
    names: dict[str, list[str]] = defaultdict(list)
    for one in results:
        entries[one.submission.id, one.board.id].append(one)
        names[one.board.id].append(one.result.protocol)
    done: dict[str, Outcome] = {}
    with transaction(write=True) as session:
        for seeds in entries.values():
            board = _board(session, seeds[0], names[seeds[0].board.id])
            outcomes = _merge(session, seeds, board, on_conflict, note)
            done |= {one.result.id: outcome for one, outcome in zip(seeds, outcomes, strict=True)}
        conflicts = [one for one in results if done[one.result.id] == "kept"]
        if conflicts and on_conflict == "refuse":
            listed = "".join(f"\n  - {one}" for one in conflicts[:_MOST_LISTED])
            raise GaitbenchError(
                f"Nothing was imported: {len(conflicts):,} of the results have other scores here."
                f"{listed}\nUse --on-conflict add to show both, --on-conflict keep to leave these "
                "out, or --on-conflict replace to withdraw yours."
            )
    return [done[one.result.id] for one in results]


def _merge(
    session: Session,
    seeds: Sequence[ArchivedResult],
    board: Board,
    on_conflict: OnConflict,
    note: str,
) -> list[Outcome]:
    """Add the seeds of one row. They stay together, so that two models are never averaged."""
    submission = seeds[0].submission
    _check_submission(session, seeds[0])
    if len({one.result.seed for one in seeds}) < len(seeds):
        raise InvalidArchiveError(f"{seeds[0]} is there twice")
    runs = [_as_imported(one, note) for one in seeds]
    rows = BoardRows(session, submission, board.id)
    holding = [rows.holders(run.result) for run in runs]
    if all(holding):
        return ["present"] * len(runs)
    ours = next((row for row in rows.rows if row.submission.id == submission.id), None)
    conflict = ours is not None and any(ours.contradicts(run.result) for run in runs)
    if conflict and on_conflict in ("refuse", "keep"):
        return ["present" if holders else "kept" for holders in holding]
    for one in seeds:
        _check_subjects(session, one, board)
    if ours or any(holding):
        placed = rows.place(runs, preferred=ours)
    else:  # It keeps its id, even if a row here could take it.
        row = rows.add_row(runs)
        placed = [(row, run) for run in runs]
    added: Outcome = "replaced" if conflict and on_conflict == "replace" else "added"
    outcomes = ["present" if run.result.seed in row.results else added for row, run in placed]
    for row, run in placed:
        rows.append(row, run)
        if seeds[0].recipe:
            store_recipe(session, row.submission, board.id, seeds[0].recipe)
    if added == "replaced":
        keys = {"submission_id": submission.id, "board_id": board.id}
        session.exec(update(Result).filter_by(**keys).values(withdrawn=True))
    return outcomes


def _as_imported(archived: ArchivedResult, note: str) -> ScoredRun:
    result = archived.result
    imported = copy_row(
        result,
        created=result.created.replace(tzinfo=result.created.tzinfo or UTC).astimezone(UTC),
        score=result.metrics[result.headline[0]][0],
        notes=[*result.notes, note],
        attempt_id=None,
    )
    return ScoredRun(imported, archived.detail)


def _board(session: Session, archived: ArchivedResult, protocols: Sequence[str]) -> Board:
    """Return the board that a result joins. `protocols` are the names in its board's results."""
    theirs = archived.board
    flags = ("complete", "synthetic", "composed", "self_reported")
    same_id = session.get(Board, theirs.id)
    clashes = same_id and not may_share_id(same_id, theirs)
    same_key = session.exec(select(Board).where(Board.key == theirs.key)).first()
    if same_key:
        clashes = clashes or any(getattr(same_key, flag) != getattr(theirs, flag) for flag in flags)
    if clashes:
        raise InvalidArchiveError(f"the board of {archived} has the hash of another board here")
    form = theirs.form or (old_form(protocols, stored_here=False) if theirs.intensities else [])
    board = matching_board(session, copy_row(theirs, form=form))
    if board not in session.new:
        session.refresh(board, ["published"])
    session.flush()
    return board


def _check_submission(session: Session, archived: ArchivedResult) -> None:
    """Refuse an id that a different submission has here."""
    theirs, ours = archived.submission, session.get(Submission, archived.submission.id)
    fields = ("name", "self_reported", "team", "run_by_owner")
    if ours and any(getattr(ours, name) != getattr(theirs, name) for name in fields):
        raise InvalidArchiveError(
            f"{archived} has the id of another submission here, {ours.name!r}"
        )


def _check_subjects(session: Session, archived: ArchivedResult, board: Board) -> None:
    """Refuse another number of subjects, since a ranking pairs results subject by subject."""
    if archived.submission.run_by_owner and not archived.detail.subjects:
        return  # It has only rounded scores.
    full = select(Detail.subjects).join(Result).join(Submission).filter_by(run_by_owner=False)
    subjects = session.exec(full.where(Result.board_id == board.id).limit(1)).first()
    if subjects is not None and len(subjects) != len(archived.detail.subjects):
        raise InvalidArchiveError(f"{archived} has other subjects than the rest of its board")
