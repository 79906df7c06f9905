"""Reading results. An entry is one submission on one board, with all its seeds."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, distinct, exists, func, select

from ..metrics.scale import RATE, Scale
from ..metrics.scorecard import Chart, Matrix, Table, cells
from ..metrics.statistics.intervals import Estimate, over_seeds
from ..metrics.statistics.paired_test import Paired
from .db.database import transaction
from .db.tables import Board, BoardName, Detail, Result, Submission
from .equality import distinct_runs, open_arrays
from .grouping import submission_groups
from .legacy.results import hardware_name
from .marks import board_marks, mark_labels
from .naming import Configuration, load_configurations

SHORT_ID = 8
FRAMES, UNKNOWN = "frames", "unknown"
"""The input of a segmenter or a tracker, and that of a model which was run elsewhere."""
_LATER = aliased(Result)
CURRENT = ~exists().where(
    col(_LATER.submission_id) == Result.submission_id,
    col(_LATER.board_id) == Result.board_id,
    col(_LATER.seed) == Result.seed,
    col(_LATER.revision) > Result.revision,
)
"""Selects the newest revision of each result."""
LIVE = ~col(Result.withdrawn) & CURRENT


@dataclass(eq=False)
class Entry:
    """One submission on one board. Each score is the mean over its seeds, never the best."""

    submission: Submission
    board: Board
    results: list[Result]
    """A run for each seed, without those that repeat an earlier seed's outputs."""
    configuration: Configuration
    """Its row in a table of several boards, and its name."""
    tries: int = 1
    """How many rows of this name, or of its team, are on this board, withdrawn ones included."""
    repeats: list[Result] = field(default_factory=list)
    """The runs that repeat an earlier seed's outputs. They count in no score."""

    @property
    def first(self) -> Result:
        """The result of its lowest seed."""
        return self.results[0]

    @property
    def id(self) -> str:
        return self.submission.id[:SHORT_ID]

    @property
    def label(self) -> str:
        """Its name in every output, such as `gaitbase (quick, steps=0)`."""
        return self.configuration.label

    @property
    def training(self) -> str:
        """What it was trained on, in words."""
        return self.first.training

    @property
    def withdrawn(self) -> bool:
        return any(result.withdrawn for result in self.results)

    @property
    def runs(self) -> list[Result]:
        """Every seed's run, repeats included."""
        return sorted([*self.results, *self.repeats], key=lambda result: result.seed)

    @property
    def notes(self) -> list[str]:
        if not self.repeats:
            return self.first.notes
        counted = f"{len(self.runs)} seeds count as {len(self.results)}"
        return [*self.first.notes, f"Runs with identical outputs count once, so its {counted}."]

    @property
    def inputs(self) -> list[str]:
        """What the model read, such as silhouettes or the whole frames of a scene."""
        cost = self.first.cost
        if self.submission.self_reported:
            return [UNKNOWN]
        inputs = set(cost.get("inputs", ["silhouettes"]))
        if "seconds_a_frame" in cost:  # Old results list silhouettes for a model of frames too.
            inputs = inputs | {FRAMES} if "seconds_a_walk" in cost else {FRAMES}
        return sorted(inputs)

    @property
    def hardware(self) -> str:
        """The processor or GPU that it was timed on, or "" if it has no times."""
        name: str = self.first.cost.get("hardware", "")
        return name if "threads" in self.first.cost else hardware_name(name)

    @property
    def training_kinds(self) -> list[str]:
        """How the model was trained, as `TrainingHistory.kinds`."""
        return self.first.training_kinds or []

    @property
    def own_distances(self) -> bool:
        return bool(self.first.cost.get("own_distances", False))

    @property
    def preset(self) -> str:
        return str(self.submission.parameters.get("preset", ""))

    @property
    def headline(self) -> list[str]:
        return [name for name in self.first.headline if self.has(name)]

    @cached_property
    def names(self) -> list[str]:
        """The metrics that every seed has."""
        return [name for name in self.first.metrics if self.has(name)]

    def has(self, metric: str) -> bool:
        return all(metric in result.metrics for result in self.results)

    def estimate(self, metric: str) -> Estimate:
        """Return a metric's mean over the seeds, with its interval."""
        seeds = [Estimate(*result.metrics[metric]) for result in self.results]  # type: ignore[arg-type]
        return over_seeds(seeds, self.scale(metric))

    def scale(self, metric: str) -> Scale:
        """Return the unit and the direction that a metric declared."""
        return stored_scale(self.first.scales, metric)

    @property
    def is_rounded(self) -> bool:
        """Whether it has only rounded main scores, since any more could give the data away."""
        return hides_outcomes(self.board) or self.submission.run_by_owner

    @property
    def has_old_statistics(self) -> bool:
        """Whether release 0.1.0 scored any seed. Every later result has an archive of draws."""
        return not (self.submission.run_by_owner or all(result.draws for result in self.results))

    def spread(self, metric: str) -> float | None:
        """Return the standard deviation between seeds, or None with one."""
        values = np.array([result.metrics[metric][0] for result in self.results])
        return float(values.std(ddof=1)) if len(values) > 1 else None

    def paired(self, metric: str) -> Paired | None:
        """Return its data for a paired test, or None if the metric has no such test."""
        if self.is_rounded:
            return None
        sums = [open_arrays(result.sums) for result in self.results]
        if all(metric in archive for archive in sums):
            return Paired.from_sums(np.stack([archive[metric] for archive in sums]))
        if self.has_old_statistics:
            return None
        draws = [open_arrays(result.draws) for result in self.results]
        if not all(metric in archive for archive in draws):
            return None
        values = np.array([result.metrics[metric][0] for result in self.results])
        return Paired.from_draws(values, np.stack([archive[metric] for archive in draws]))

    @cached_property
    def details(self) -> list[Detail]:
        with transaction() as session:
            return [session.get_one(Detail, result.id) for result in self.results]

    @property
    def tables(self) -> list[Table]:
        return [Table(**table) for table in self.details[0].tables]

    @property
    def profiles(self) -> list[Table]:
        """The tables whose columns are values of a label such as the view, without their means."""
        return [
            Table(table.title, table.columns[:-1], {n: row[:-1] for n, row in table.rows.items()})
            for table in self.tables
            if table.columns[-1] == "mean" and len(table.columns) > 2
        ]

    @property
    def matrices(self) -> list[Matrix]:
        means = []
        for seeds in zip(*(detail.matrices for detail in self.details), strict=True):
            values = np.array([matrix["values"] for matrix in seeds], dtype=float).mean(axis=0)
            means.append(replace(Matrix(**seeds[0]), values=cells(values)))
        return means

    @property
    def charts(self) -> list[Chart]:
        """The first seed's curves, and its training curves."""
        seed = f", seed {self.first.seed}" if len(self.results) > 1 else ""
        charts = [Chart(**chart) for chart in self.details[0].charts]
        for name, points in self.details[0].curves.items():
            line = [(step, value) for step, value in points if value is not None]
            charts.append(Chart(f"training/{name}", "Training", "step", name, {name: line}))
        return [replace(chart, title=chart.title + seed) for chart in charts]

    def outcomes(self) -> dict[str, NDArray[Any]]:
        """Return the per-probe outcomes, with `credit` as the mean over seeds."""
        if self.is_rounded:
            return {}
        seeds = [np.load(io.BytesIO(detail.outcomes)) for detail in self.details]
        if "credit" not in seeds[0]:
            return dict(seeds[0])
        return {**seeds[0], "credit": np.mean([seed["credit"] for seed in seeds], axis=0)}


def stored_scale(scales: dict[str, dict[str, Any]], metric: str) -> Scale:
    """Return a metric's scale from `Result.scales`, which leaves out those that equal `RATE`."""
    return Scale(**scales[metric]) if metric in scales else RATE


def hides_outcomes(board: Board) -> bool:
    """Tell whether it is a competition's public board, where outcomes would reveal the labels."""
    return board.definition.get("part") == "public"


def title(board: Board, protocol: str | None = None) -> str:
    """Return a board's name, or another name for its protocol, followed by its marks."""
    name, labels = protocol or board.protocol, mark_labels(board)
    return f"{name} ({', '.join(labels)})" if labels else name


def published(board: Board) -> list[dict[str, Any]]:
    """Return the scores from the literature. A board with any mark shows none."""
    return [] if board_marks(board) else board.published


def load_boards() -> list[Board]:
    """Return the boards that have a result which is not withdrawn."""
    with transaction() as session:
        query = select(Board).where(exists().where(col(Result.board_id) == Board.id, LIVE))
        return list(session.exec(query.order_by(Board.protocol, Board.id)))


def board_names() -> set[tuple[str, str]]:
    """Return each board's id with each of its names: its own, and those that users gave."""
    with transaction() as session:
        own = session.exec(select(Board.id, Board.protocol)).all()
        asked = session.exec(select(Result.board_id, Result.protocol).distinct()).all()
        more = session.exec(select(BoardName.board_id, BoardName.name)).all()
    return {(board, name) for board, name in (*own, *asked, *more)}


def load_entries(
    *, board: str | None = None, results: Sequence[str] | None = None, withdrawn: bool = False
) -> list[Entry]:
    """Return entries, oldest first: all, one board's, or those made of some results.

    Withdrawn ones are left out, unless their results are named. `withdrawn` gives only those.
    """
    listed = (col(Result.withdrawn) == withdrawn) & CURRENT
    chosen: list[Any] = [listed if results is None else col(Result.id).in_(results)]
    if board is not None:
        chosen.append(col(Result.board_id) == board)
    with transaction() as session:
        rows = session.exec(select(Result).where(*chosen).order_by(col(Result.created))).all()
        theirs = col(Submission.id).in_(select(Result.submission_id).where(*chosen))
        submissions = {row.id: row for row in session.exec(select(Submission).where(theirs))}
        boards = {key: session.get_one(Board, key) for key in {row.board_id for row in rows}}
        tries = _tries(session, list(boards))
        configurations = load_configurations(session, {row.name for row in submissions.values()})
    grouped: dict[tuple[str, str], list[Result]] = {}
    for result in rows:
        grouped.setdefault((result.submission_id, result.board_id), []).append(result)
    entries = []
    for (key, board_id), seeds in grouped.items():
        seeds.sort(key=lambda result: result.seed)
        counted, submission = distinct_runs(seeds), submissions[key]
        repeats = [result for result in seeds if not any(result is other for other in counted)]
        tried = tries.get((board_id, submission.team or submission.name), 1)
        configuration = configurations[key, board_id]
        entries.append(Entry(submission, boards[board_id], counted, configuration, tried, repeats))
    return entries


def refresh_names(entries: Sequence[Entry]) -> None:
    """Update each entry's label and tries, which depend on the rows that were stored after it."""
    with transaction() as session:
        tries = _tries(session, list({entry.board.id for entry in entries}))
        configurations = load_configurations(session, {e.submission.name for e in entries})
    for entry in entries:
        entry.configuration = configurations[entry.submission.id, entry.board.id]
        entry.tries = tries[entry.board.id, entry.submission.team or entry.submission.name]


def _tries(session: Session, boards: list[str]) -> dict[tuple[str, str], int]:
    # A team chooses its entries' names, so it could hide its tries by renaming them.
    sender = func.coalesce(Submission.team, Submission.name)
    counted = (
        select(Result.board_id, sender, func.count(distinct(Result.submission_id)))
        .join(Submission)
        .where(col(Result.board_id).in_(boards))
        .group_by(Result.board_id, sender)
    )
    return {(board, name): count for board, name, count in session.exec(counted)}


def named(entries: Sequence[Entry], name: str) -> list[Entry]:
    """Return the entries with a name, in any case if none has it exactly, a label, or an id.

    An id stands for its whole submission, which has other ids where it was fitted on other data.
    """
    found = [entry for entry in entries if entry.submission.name == name]
    found = found or [entry for entry in entries if entry.submission.name.lower() == name.lower()]
    found = found or [entry for entry in entries if entry.label == name]
    if found or len(name) < 4:
        return found
    groups = submission_groups()
    chosen = {group for key, group in groups.items() if key.startswith(name)}
    return [entry for entry in entries if groups[entry.submission.id] in chosen]


def by_submission(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Group the entries of one file and its parameters, across the boards that it was fitted on."""
    groups = submission_groups()
    grouped: dict[str, list[Entry]] = {}
    for entry in entries:
        grouped.setdefault(groups[entry.submission.id], []).append(entry)
    return list(grouped.values())


def by_configuration(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Group entries into the rows of a table. A row has at most one listed entry on a board."""
    grouped: dict[str, list[Entry]] = {}
    for entry in entries:
        grouped.setdefault(entry.configuration.key, []).append(entry)
    return list(grouped.values())


def by_board(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Group entries by board, in the order of the protocols' names."""
    grouped: dict[str, list[Entry]] = {}
    for entry in sorted(entries, key=lambda entry: entry.board.protocol):
        grouped.setdefault(entry.board.id, []).append(entry)
    return list(grouped.values())
