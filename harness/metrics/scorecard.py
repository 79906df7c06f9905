"""Everything that one protocol measured, in a form that needs no knowledge of its kind."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from .plugins.trials import Trials
from .scale import RATE, RATE_LOST, Scale
from .statistics.bootstrap import Bootstrap
from .statistics.intervals import Estimate, rate
from .statistics.paired_test import Paired, difference


@dataclass(frozen=True)
class Table:
    """A table as papers print it. Each cell is the name of a metric."""

    title: str
    columns: list[str]
    rows: dict[str, list[str]]


@dataclass(frozen=True)
class Matrix:
    """Rates by two labels, such as views or classes. None is a cell with no score."""

    name: str
    title: str
    row_label: str
    column_label: str
    rows: list[str]
    columns: list[str]
    values: list[list[float | None]]


@dataclass(frozen=True)
class Chart:
    """Named lines of `(x, y)` points."""

    name: str
    title: str
    x_label: str
    y_label: str
    lines: dict[str, list[tuple[float, float]]]
    log_x: bool = False


@dataclass
class Scorecard:
    """`headline` lists the metrics that a board shows, and it ranks by the first.

    Add a metric with `add`, `add_rate` or `add_bootstrap`, which record its `Scale`. Paired tests
    use `sums` and `draws`. `sums` holds `[2, subjects]` for each metric that is a mean of trials:
    each subject's weighted credit, and its weight. `draws` holds what `Bootstrap.stored` returns.
    `outcomes` holds arrays with an entry for each probe: at least `probe` (its name), `set` and
    `credit`.
    """

    subjects: list[str]
    headline: list[str] = field(default_factory=list)
    metrics: dict[str, Estimate] = field(default_factory=dict)
    sums: dict[str, Floats] = field(default_factory=dict)
    outcomes: dict[str, NDArray[Any]] = field(default_factory=dict)
    tables: list[Table] = field(default_factory=list)
    matrices: list[Matrix] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    scales: dict[str, Scale] = field(default_factory=dict)
    draws: dict[str, Floats] = field(default_factory=dict)
    trials: dict[str, Trials] = field(default_factory=dict, repr=False, compare=False)

    def add(self, name: str, estimate: Estimate, scale: Scale) -> None:
        """Add a metric that has no paired test."""
        self.metrics[name], self.scales[name] = estimate, scale

    def add_bootstrap(self, name: str, bootstrap: Bootstrap, scale: Scale = RATE) -> None:
        """Add a resampled metric. Every model on a board must be resampled over the same units."""
        self.add(name, bootstrap.estimate(scale), scale)
        self.draws[name] = bootstrap.stored()

    def add_rate(
        self, name: str, credit: Floats, weights: Floats, subjects: Ints, scale: Scale = RATE
    ) -> None:
        """Add the weighted mean of `[probes, ...]` trials, unless none has any weight."""
        weights = np.broadcast_to(weights, credit.shape).reshape(len(subjects), -1)
        if not weights.any():
            return
        earned = np.where(weights > 0, credit.reshape(weights.shape), 0) * weights
        sums, totals, counts = (
            np.bincount(subjects, trials.sum(axis=1), len(self.subjects))
            for trials in (earned, weights, weights > 0)
        )
        self.add(name, rate(sums.astype(float), totals.astype(float), counts.astype(int)), scale)
        self.sums[name] = np.stack([sums, totals]) / totals.sum()

    def add_loss(self, name: str, easier: str, harder: str) -> None:
        """Add one of the card's rates minus another, paired by subject."""
        first, second = (Paired.from_sums(self.sums[side][None]) for side in (easier, harder))
        self.add(name, difference(first, second).estimate, RATE_LOST)

    def add_table(self, title: str, columns: list[str], rows: dict[str, list[str]]) -> None:
        """Add a table, less the rows and columns in which nothing was measured."""
        rows = {label: row for label, row in rows.items() if self.metrics.keys() & set(row)}
        kept = [i for i in range(len(columns)) if any(r[i] in self.metrics for r in rows.values())]
        if kept:
            rows = {label: [row[index] for index in kept] for label, row in rows.items()}
            self.tables.append(Table(title, [columns[index] for index in kept], rows))


def metric_name(*pieces: str) -> str:
    """Join the pieces that aren't empty into a name that MLflow accepts."""
    kept = ("".join(map(_accepted, piece)) for piece in pieces if piece)
    return "/".join(piece if piece.strip(".") else "_" * len(piece) for piece in kept)


def _accepted(character: str) -> str:
    # By its code, so that two labels never end up with one name.
    return character if character.isalnum() or character in "-_." else f"_{ord(character):x}"


def cells(values: Floats) -> list[list[float | None]]:
    """Return a matrix's values, with None for NaN."""
    return [[None if np.isnan(value) else value for value in row] for row in values.tolist()]
