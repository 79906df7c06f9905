"""Reading results. An entry is one submission on one board, with all its seeds."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlmodel import col, select

from ..arrays import Floats
from ..metrics.intervals import Estimate, over_seeds
from ..metrics.scorecard import Chart, Matrix, Table, cells, is_rate
from .database import transaction
from .tables import Board, Detail, Result, Submission

SHORT_ID = 8


@dataclass(eq=False)
class Entry:
    """Every figure is the mean over the seeds, never the best of them."""

    submission: Submission
    board: Board
    results: list[Result]

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def id(self) -> str:
        return self.submission.id[:SHORT_ID]

    @property
    def headline(self) -> list[str]:
        return [name for name in self.first.headline if name in self.names]

    @cached_property
    def names(self) -> list[str]:
        """The metrics that every seed has."""
        return [n for n in self.first.metrics if all(n in r.metrics for r in self.results)]

    def estimate(self, metric: str) -> Estimate:
        seeds = [Estimate(*result.metrics[metric]) for result in self.results]  # type: ignore[arg-type]
        return over_seeds(seeds, 1.0 if is_rate(metric) else np.inf)

    def spread(self, metric: str) -> float | None:
        """Return the standard deviation between seeds, or None with one."""
        values = np.array([result.metrics[metric][0] for result in self.results])
        return float(values.std(ddof=1)) if len(values) > 1 else None

    def sums(self, metric: str) -> Floats | None:
        """Return `[seeds, 2, subjects]`, or None for a metric that is no mean of trials."""
        if not all(metric in archive for archive in self._sums):
            return None
        return np.stack([archive[metric] for archive in self._sums])

    @cached_property
    def _sums(self) -> list[Any]:
        return [np.load(io.BytesIO(result.sums)) for result in self.results]

    @cached_property
    def details(self) -> list[Detail]:
        with transaction() as session:
            return [session.get_one(Detail, result.id) for result in self.results]

    @property
    def tables(self) -> list[Table]:
        return [Table(**table) for table in self.details[0].tables]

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
        seeds = [dict(np.load(io.BytesIO(detail.outcomes))) for detail in self.details]
        if "credit" not in seeds[0]:
            return seeds[0]
        return {**seeds[0], "credit": np.mean([seed["credit"] for seed in seeds], axis=0)}


def marks(board: Board) -> list[str]:
    """Return the words that keep a board from being taken for a standard one."""
    flags = {
        "synthetic data": board.synthetic,
        "composed scenes": board.composed,
        "end to end": board.definition.get("end_to_end"),
        "partial copy": not board.complete,
        "leaky split": board.leaky,
        "self-reported": board.self_reported,
    }
    return [word for word, holds in flags.items() if holds]


def title(board: Board, protocol: str | None = None) -> str:
    name = protocol or board.protocol
    return f"{name} ({', '.join(marks(board))})" if marks(board) else name


def load_boards() -> list[Board]:
    with transaction() as session:
        held = select(Board).where(col(Board.id).in_(select(Result.board_id)))
        return list(session.exec(held.order_by(Board.protocol, Board.id)))


def load_entries(*, board: str | None = None, results: Sequence[str] | None = None) -> list[Entry]:
    """Return entries, oldest first: all, one board's, or those made of some results."""
    query = select(Result).order_by(col(Result.created))
    if board is not None:
        query = query.where(Result.board_id == board)
    if results is not None:
        query = query.where(col(Result.id).in_(results))
    grouped: dict[tuple[str, str], Entry] = {}
    with transaction() as session:
        for result in session.exec(query).all():
            key = (result.submission_id, result.board_id)
            if key not in grouped:
                grouped[key] = Entry(
                    session.get_one(Submission, key[0]), session.get_one(Board, key[1]), []
                )
            grouped[key].results.append(result)
    for entry in grouped.values():
        entry.results.sort(key=lambda result: result.seed)
    return list(grouped.values())


def by_board(entries: Sequence[Entry]) -> list[list[Entry]]:
    grouped: dict[str, list[Entry]] = {}
    for entry in sorted(entries, key=lambda entry: entry.board.protocol):
        grouped.setdefault(entry.board.id, []).append(entry)
    return list(grouped.values())
