"""Choosing the row of a board that a run belongs to, and appending to it.

A row is one trained model on one board, with a result for each seed. Nothing stored is changed: a
run that fits no row gets a new one.
"""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlmodel import Session, SQLModel, col, or_, select

from ..hashing import fingerprint
from . import revisions
from .db.tables import Detail, Result, Submission
from .entries import CURRENT
from .equality import same_outputs, same_statistics
from .legacy.submissions import has_other_files, is_legacy, legacy_id, matching_code, may_be_same

Table = TypeVar("Table", bound=SQLModel)


@dataclass(frozen=True)
class ScoredRun:
    """One seed's result, before it is stored."""

    result: Result
    detail: Detail
    chance: dict[str, float] = field(default_factory=dict)
    """The scorecard's chance levels, which are stored with the board."""


@dataclass(eq=False)
class Row:
    """A stored submission, with its results on one board and its weights on all, by seed."""

    submission: Submission
    results: dict[int, Result] = field(default_factory=dict)
    weights: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))

    @property
    def withdrawn(self) -> bool:
        return any(result.withdrawn for result in self.results.values())

    def holds(self, result: Result) -> bool:
        """Tell whether it has this seed, with the same outputs."""
        stored = self.results.get(result.seed)
        return stored is not None and same_outputs(stored, result)

    def contradicts(self, result: Result) -> bool:
        """Tell whether it has this seed, with other outputs."""
        return result.seed in self.results and not self.holds(result)

    def accepts(self, result: Result) -> bool:
        """Tell whether the result may be this model's, judging by its outputs and its weights."""
        if result.seed in self.results:
            return self.holds(result)
        weights = self.weights[result.seed]
        return not weights or not result.weights_digest or result.weights_digest in weights


class BoardRows:
    """The rows that one submission may belong to on one board, newest first.

    They are those of the same model, however it was trained, and those that release 0.1.0 stored
    for the same code.
    """

    def __init__(self, session: Session, submission: Submission, board: str) -> None:
        self._session, self._submission, self._board = session, submission, board
        model = submission.model_id or submission.id
        related = or_(
            col(Submission.model_id) == model, col(Submission.id).in_([model, submission.id])
        )
        found = list(session.exec(select(Submission).where(related)))
        self.rows = self._load(found + matching_code(session, submission))

    def holders(self, result: Result) -> list[Row]:
        """Return the rows that have a result already."""

        def may_hold(row: Row) -> bool:
            if is_legacy(row.submission) or is_legacy(self._submission):
                return True
            # Two copies of a board's data may differ in their rounding, and so in `training_id`.
            lent = result.lent or row.results[result.seed].lent
            return not lent or row.submission.training_id == self._submission.training_id

        return [row for row in self.rows if row.holds(result) and may_hold(row)]

    def place(
        self, runs: Sequence[ScoredRun], preferred: Row | None = None
    ) -> list[tuple[Row, ScoredRun]]:
        """Return a row for each seed of one model. They share it, unless they are stored apart."""
        held = [holders for run in runs if (holders := self.holders(run.result))]
        if held:
            choices = [row for row in held[0] if all(row in holders for holders in held)]
            if not choices:  # Such as seeds that were cached before and after an untraced change.
                return [placed for run in runs for placed in self.place([run])]
        else:
            first = runs[0].result
            choices = sorted(
                self._trained_alike(),
                key=lambda row: (
                    row is not preferred,
                    first.weights_digest not in row.weights[first.seed],
                ),
            )
        row = next((row for row in choices if all(row.accepts(run.result) for run in runs)), None)
        row = row or self.add_row(runs)
        return [(row, run) for run in runs]

    def add_row(self, runs: Sequence[ScoredRun]) -> Row:
        """Store the submission. If its id is another row's, its outputs go into a new id."""
        submission = copy_row(self._submission)
        related = [(row.submission, bool(row.results)) for row in self.rows]
        submission.legacy_id = submission.legacy_id or legacy_id(self._session, submission, related)
        while self._session.get(Submission, submission.id):
            outputs = [(run.result.weights_digest, run.result.metrics) for run in runs]
            submission.model_id = submission.model_id or submission.id
            submission.id = fingerprint(submission.id, self._board, outputs)
        self._session.add(submission)
        self._session.flush()
        self.rows.insert(0, row := Row(submission))
        return row

    def append(self, row: Row, run: ScoredRun, *, rescore: bool = False) -> Result:
        """Store a run in a row unless it is there, and return the stored result.

        With `rescore`, one that is there with other intervals gains a revision.
        """
        stored = row.results.get(run.result.seed)
        if stored and rescore and (kept := revisions.kept_metrics(stored, run.result)):
            tables = revisions.kept_tables(self._session.get_one(Detail, stored.id), kept)
            run = ScoredRun(
                copy_row(run.result, **revisions.result_changes(stored, run.result, kept)),
                copy_row(run.detail, tables=run.detail.tables + tables),
            )
        if stored and (not rescore or same_statistics(stored, run.result)):
            return stored
        result = copy_row(
            run.result,
            id=uuid.uuid4().hex,
            submission_id=row.submission.id,
            board_id=self._board,
            revision=stored.revision + 1 if stored else 0,
            withdrawn=row.withdrawn if row.results else self._was_withdrawn(run.result),
        )
        self._session.add(result)
        self._session.flush()
        self._session.add(copy_row(run.detail, result_id=result.id))
        row.results[result.seed] = result
        return result

    def _trained_alike(self) -> list[Row]:
        """Return the rows whose model was fitted on the same data as this one."""
        ours = self._submission
        return [
            row
            for row in self.rows
            if row.submission.training_id == ours.training_id
            and is_legacy(row.submission) == is_legacy(ours)
        ]

    def _was_withdrawn(self, result: Result) -> bool:
        """Tell whether a new row is of a model that was withdrawn from this board before."""
        if earlier := [row for row in self._trained_alike() if row.results]:
            return all(row.withdrawn for row in earlier)
        ours = self._submission
        query = select(Submission, Result).join(Result).where(Submission.name == ours.name)
        query = query.where(Result.board_id == self._board, col(Result.withdrawn))
        for theirs, withdrawn in self._session.exec(query):
            if not ours.self_reported and may_be_same(theirs, ours):
                # The id may be new only because a library was upgraded, or gaitbench itself.
                unchanged = is_legacy(theirs) and not has_other_files(theirs, ours)
                if same_outputs(withdrawn, result) or (unchanged and withdrawn.lent == result.lent):
                    return True
        return False

    def _load(self, submissions: Sequence[Submission]) -> list[Row]:
        rows = {submission.id: Row(submission) for submission in submissions}
        theirs = col(Result.submission_id).in_(rows)
        query = select(Result.submission_id, Result.seed, Result.weights_digest).where(theirs)
        oldest_first: dict[str, Row] = {}
        for key, seed, weights in self._session.exec(query.order_by(col(Result.created))):
            oldest_first[key] = rows[key]
            if weights:
                rows[key].weights[seed].add(weights)
        here = select(Result).where(theirs, Result.board_id == self._board, CURRENT)
        for result in self._session.exec(here):
            rows[result.submission_id].results[result.seed] = result
        return list(reversed(oldest_first.values()))


def copy_row(row: Table, **changes: Any) -> Table:
    """Return a copy of a table's row, which belongs to no session."""
    return type(row)(**{name: getattr(row, name) for name in type(row).model_fields} | changes)
