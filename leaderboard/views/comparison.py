"""Entries of one board side by side, each paired with the first."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from ...harness.metrics.scorecard import Table, cells
from ...harness.results.entries import Entry
from ...harness.results.marks import entry_marks
from ...harness.results.ranking import main_metrics
from ...harness.results.report import charts
from ...harness.results.report.charts import Plot
from ...harness.results.report.comparison import EntryComparison, compare_entries
from ...harness.results.report.formatting import cost_columns, number
from . import labels
from .blocks import Links, Plots, View
from .legend import with_legend
from .markup import aside, grid, join, table, tag

Comparisons = Mapping[str, EntryComparison]


def comparison(entries: Sequence[Entry], links: Links, by: str | None = None) -> View:
    """Compare each entry with the first. The verdicts are on `by`, or on the main metric."""
    baseline, *others = entries
    comparisons = {entry.label: compare_entries(entry, baseline) for entry in others}
    verdicts = (tag("p.verdict", found.verdict(by)) for found in comparisons.values())
    metrics = main_metrics(entries, by)
    yield join(
        tag("h1", "Compare"),
        labels.board_line(baseline.board, links),
        labels.board_notices(baseline.board),
        verdicts,
        _side_by_side(entries, metrics, links),
        labels.terms(entries, metrics),
    )
    if not any(found.differences for found in comparisons.values()):
        return
    yield join(
        tag("h2", f"Differences from {baseline.label}"),
        aside(
            "Paired by subject, with 95% intervals. Rates differ in points. ▲ and ▼ mark an "
            "interval that leaves out zero. Unlike a board's marks, these are not corrected for "
            "their number."
        ),
    )
    yield from with_legend(difference_plots(comparisons))
    if len(others) == 1 and (matrices := _matrices(others[0], baseline)):
        yield Plots(matrices, across=3 if len(matrices) > 2 else 2)
    yield join(_differences(scores, comparisons) for scores in baseline.tables)


def _side_by_side(entries: Sequence[Entry], metrics: Sequence[str], links: Links) -> Markup:
    rows: dict[str, list[str]] = {m: [labels.score(e, m) for e in entries] for m in metrics}
    facts = [
        {"inputs": ", ".join(e.inputs), "training": e.training, **cost_columns(e.first.cost)}
        for e in entries
    ]
    rows |= {name: [own[name] for own in facts] for name in facts[0]}
    names = (labels.entry_name(entry, entry_marks(entry), links) for entry in entries)
    header = [tag("td.name"), *(tag("th.wraps", name) for name in names)]
    lines = (
        tag("tr", tag("td.name", name), (tag("td.wraps", c or labels.gap("None")) for c in row))
        for name, row in rows.items()
        if any(row)
    )
    return table(header, lines, "sides")


def difference_plots(comparisons: Comparisons) -> list[Plot]:
    """Draw some entries' differences from one baseline, on its headline and along each label."""
    baseline = next(iter(comparisons.values())).second
    headline = Table("Headline", baseline.headline, {"": baseline.headline})
    return [
        plot
        for scores in (headline, *baseline.profiles)
        for label in scores.rows
        if (plot := _profile(scores, label, comparisons))
    ]


def _profile(scores: Table, label: str, comparisons: Comparisons) -> Plot | None:
    lines = {
        name: {
            column: found.differences[metric].estimate
            for column, metric in zip(scores.columns, scores.rows[label], strict=True)
            if metric in found.differences and found.first.scale(metric).is_fraction
        }
        for name, found in comparisons.items()
    }
    title = f"{label}: {scores.title}" if label else scores.title
    return charts.profile(title, lines, "points", signed=True) if any(lines.values()) else None


def _matrices(entry: Entry, baseline: Entry) -> list[Plot]:
    theirs = {matrix.name: matrix for matrix in baseline.matrices}
    gaps = [
        (matrix, np.array(matrix.values, float) - np.array(theirs[matrix.name].values, float))
        for matrix in entry.matrices
        if matrix.name in theirs and matrix.name.startswith("rank1")
    ]
    limit = 100 * max([0.05, *(float(np.abs(np.nan_to_num(gap)).max()) for _, gap in gaps)])
    return [
        charts.heatmap(replace(m, title=f"{m.title}: difference", values=cells(gap)), limit=limit)
        for m, gap in gaps
    ]


def _differences(scores: Table, comparisons: Comparisons) -> Markup:
    measured = {metric for found in comparisons.values() for metric in found.differences}
    kept = [
        i for i in range(len(scores.columns)) if any(r[i] in measured for r in scores.rows.values())
    ]
    rows = [
        [
            join(label, tag("small", name) if len(comparisons) > 1 else None),
            *(_difference(found, row[i]) for i in kept),
        ]
        for label, row in scores.rows.items()
        for name, found in comparisons.items()
    ]
    if not kept:
        return Markup()
    return join(tag("h3", scores.title), grid(["", *(scores.columns[i] for i in kept)], rows))


def _difference(pair: EntryComparison, metric: str) -> Markup:
    if (found := pair.differences.get(metric)) is None:
        return labels.gap()
    value, scale = found.estimate.value, pair.first.scale(metric)
    kind, sign = "", "+" if value > 0 else ""
    if found.significant:  # The arrow shows the sign, and the colour shows whether that is good.
        kind = "up" if (value > 0) == scale.higher_is_better else "down"
        sign = "▲ +" if value > 0 else "▼ "
    interval = tag("small", labels.interval_text(found.estimate, scale))
    return join(tag(f"span.value.{kind}", sign, number(value, scale)), interval)
