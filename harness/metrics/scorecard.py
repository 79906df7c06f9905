"""The scores of one model on one protocol, in a form that is the same for every kind."""

from collections.abc import Mapping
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
    terms: dict[str, str] = field(default_factory=dict)
    """What the codes in those names mean, such as `cl` in `rank1/cl`."""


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
    """A line chart that is stored with a result.

    Args:
        name: A short name, which is used for its file.
        title: Its heading.
        x_label: What the horizontal axis shows.
        y_label: What the vertical axis shows.
        lines: The `(x, y)` points of each named line.
        log_x: Whether the horizontal axis is logarithmic.

    Example:
        >>> chart = Chart("cmc", "CMC", "rank", "identification rate", {"nm": [(1, 0.9), (2, 1.0)]})
    """

    name: str
    title: str
    x_label: str
    y_label: str
    lines: dict[str, list[tuple[float, float]]]
    log_x: bool = False


@dataclass
class Scorecard:
    """The scores of one model on one protocol. A kind of protocol returns one.

    Add a metric with `add_rate`, `add` or `gaitbench.extend.add_metric`, and show it with
    `add_table`.

    Args:
        subjects: The names of the subjects. Intervals treat them as the sample.
        headline: The metrics that a board shows. It ranks by the first.
        metrics: Each metric's value and interval.
        sums: For each mean of trials, `[2, subjects]`: each subject's weighted sum, and its
            weight. Paired tests use them.
        outcomes: Arrays with an entry for each probe: at least `probe` (its name), `set` and
            `credit` (from 0 for wrong to 1 for right).
        tables: The tables that the terminal, the leaderboard and exports show.
        matrices: Rates by two labels, such as a confusion matrix.
        charts: Curves, such as the CMC.
        notes: Sentences that are shown beside the scores, such as what was left out.
        scales: Each metric's unit and direction.
        draws: For each resampled metric, the draws that paired tests use.
        chance: The expected score of random guesses, for the metrics that have one. It must
            depend only on the labels, since the board shows it.
        trials: What was measured in each probe set. Plug-in metrics are computed from these.

    Example:
        >>> card = Scorecard(["ann", "bob"], headline=["hits"])
        >>> card.add_rate("hits", np.array([1, 0, 1, 1]), np.ones(4), np.array([0, 0, 1, 1]))
        >>> card.metrics["hits"].value
        0.75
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
    chance: dict[str, float] = field(default_factory=dict)
    trials: dict[str, Trials] = field(default_factory=dict, repr=False, compare=False)

    def add(self, name: str, estimate: Estimate, scale: Scale) -> None:
        """Add a metric that has no paired test.

        Args:
            name: The metric's name, from `metric_name`.
            estimate: Its value and interval.
            scale: Its unit and direction.
        """
        self.metrics[name], self.scales[name] = estimate, scale

    def add_bootstrap(self, name: str, bootstrap: Bootstrap, scale: Scale = RATE) -> None:
        """Add a resampled metric. Every model on a board must be resampled over the same units.

        Args:
            name: The metric's name, from `metric_name`.
            bootstrap: Its value in the data, and in each resampling.
            scale: Its unit and direction.
        """
        self.add(name, bootstrap.estimate(scale), scale)
        self.draws[name] = bootstrap.stored()

    def add_rate(
        self, name: str, credit: Floats, weights: Floats, subjects: Ints, scale: Scale = RATE
    ) -> None:
        """Add the weighted mean of some trials, with an interval and a paired test.

        Args:
            name: The metric's name, from `metric_name`.
            credit: Each trial's result from 0 to 1, as `[probes]` or `[probes, galleries]`.
            weights: Each trial's weight. If all are 0, nothing is added.
            subjects: Each probe's subject, as an index in the card's `subjects`.
            scale: The metric's direction. By default, higher is better.
        """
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

    def add_chance(self, name: str, credit: Floats, weights: Floats) -> None:
        """Add the chance level of a rate, if the card has that rate.

        Args:
            name: The metric's name.
            credit: What each trial earns on average from a random guess.
            weights: Each trial's weight in the rate.
        """
        if name in self.metrics:
            self.chance[name] = float((credit * weights).sum() / weights.sum())

    def add_loss(self, name: str, easier: str, harder: str) -> None:
        """Add one of the card's rates minus another, paired by subject.

        Args:
            name: The new metric's name.
            easier: The name of the rate in the easier test.
            harder: The name of the rate in the harder test.
        """
        first, second = (Paired.from_sums(self.sums[side][None]) for side in (easier, harder))
        self.add(name, difference(first, second).estimate, RATE_LOST)

    def add_table(self, title: str, columns: list[str], rows: dict[str, list[str]]) -> None:
        """Add a table, without the rows and columns in which nothing was measured.

        Args:
            title: Its heading.
            columns: The headings of its columns.
            rows: Each row's label, with the name of a metric for each column.
        """
        rows = {label: row for label, row in rows.items() if self.metrics.keys() & set(row)}
        kept = [i for i in range(len(columns)) if any(r[i] in self.metrics for r in rows.values())]
        if kept:
            rows = {label: [row[index] for index in kept] for label, row in rows.items()}
            self.tables.append(Table(title, [columns[index] for index in kept], rows))

    def define(self, terms: Mapping[str, str]) -> None:
        """Say what the codes in the metrics' names mean. Call it after adding the tables.

        Args:
            terms: A few words for each code, such as `{"cl": "in a coat"}`. A code that is
                defined already keeps its meaning.
        """
        for table in self.tables:
            used = {code for row in table.rows.values() for name in row for code in name.split("/")}
            for code, text in terms.items():
                if metric_name(code) in used:
                    table.terms.setdefault(metric_name(code), text.removesuffix("."))


def metric_name(*pieces: str) -> str:
    """Join the pieces that aren't empty into a name that MLflow accepts.

    Args:
        *pieces: The metric, and then labels such as its probe set.

    Returns:
        The pieces, with `/` between them.

    Example:
        >>> metric_name("rank1", "", "nm")
        'rank1/nm'
    """
    kept = ("".join(map(_accepted, piece)) for piece in pieces if piece)
    return "/".join(piece if piece.strip(".") else "_" * len(piece) for piece in kept)


def _accepted(character: str) -> str:
    # By its code, so that two labels never end up with one name.
    return character if character.isalnum() or character in "-_." else f"_{ord(character):x}"


def cells(values: Floats) -> list[list[float | None]]:
    """Return a matrix's values, with None for NaN."""
    return [[None if np.isnan(value) else value for value in row] for row in values.tolist()]
