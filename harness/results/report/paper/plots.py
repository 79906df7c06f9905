"""Plots of several models together, each with its data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....errors import GaitbenchError
from ....metrics.scorecard import Chart
from ....metrics.statistics.intervals import Estimate
from ....natural_sort import natural_key
from ...db.tables import Board
from ...entries import Entry, title
from ..charts import COLOURS, Axes, Plot, ablation, curves
from ..score_table import Column, mark_list
from .columns import board_headings, check_parameters, entries_on
from .rows import Model, listed, model_labels, score_marks

MOST_LINES = 14
"""More lines than this can't be told apart."""


@dataclass(frozen=True)
class Figure:
    """Panels that share a legend, and a record for each point that they are drawn from."""

    panels: list[Plot]
    records: list[dict[str, object]]


def curve_titles(entries: Sequence[Entry]) -> dict[str, str]:
    """Return the title of each curve that some entries have, by a name such as `cmc` or `det`."""
    charts = (chart for entry in entries for chart in entry.details[0].charts)
    return {chart["name"]: chart["title"] for chart in charts if any(chart["lines"].values())}


def leaders_figures(entries: Sequence[Entry]) -> dict[str, Figure]:
    """Return each curve by name, for the first few of one board's entries: one for each colour."""
    models = [Model({entry.board.id: entry}) for entry in entries[: len(COLOURS)]]
    names = curve_titles(entries[: len(COLOURS)])
    return {name: curves_figure(name, [entries[0].board], models, {}) for name in names}


def curves_figure(
    name: str, boards: Sequence[Board], models: Sequence[Model], labels: Mapping[str, str]
) -> Figure:
    """Draw one stored curve, with a line for each model and a panel for each probe set."""
    _check_count(len(models))
    entries = [entry for board in boards for entry in entries_on(board, models)]
    if name not in (known := curve_titles(entries)):
        choices = f"They have:{listed(list(known))}" if known else "They have no curves."
        raise GaitbenchError(f"These results have no curve {name!r}. {choices}")
    models = [model for model in models if name in curve_titles(list(model.entries.values()))]
    names = _with_marks(model_labels(models, labels))
    headings, figure = board_headings(boards, labels), Figure([], [])
    for board in boards:
        panels: dict[str, Chart] = {}
        first_seed_only = False
        for model in models:
            if not (entry := model.entries.get(board.id)) or not (found := _mean(entry, name)):
                continue
            chart, seeds = found
            first_seed_only |= seeds < len(entry.results)
            for part, points in chart.lines.items():
                panels.setdefault(part, replace(chart, lines={})).lines[names[model]] = points
                facts = {"model": names[model], "protocol": title(board), "panel": part}
                figure.records.extend(
                    facts | {chart.x_label: x, chart.y_label: y, "seeds": seeds, "id": entry.id}
                    for x, y in points
                )
        for part, chart in panels.items():
            heading = ", ".join(filter(None, [chart.title, part if part != "all" else ""]))
            heading += ", first seed" if first_seed_only else ""
            drawn = curves(replace(chart, title=heading), legend=list(names.values()))
            figure.panels.append(replace(drawn, subtitle=title(board, headings[board.id])))
    return figure


def _mean(entry: Entry, name: str) -> tuple[Chart, int] | None:
    """Return a curve's mean over seeds, and their number. If their x differ, it is the first's."""
    charts = [Chart(**c) for detail in entry.details for c in detail.charts if c["name"] == name]
    if not charts:
        return None
    places = [{part: [x for x, _ in line] for part, line in c.lines.items()} for c in charts]
    if any(own != places[0] for own in places):
        return charts[0], 1
    lines = {}
    for part, xs in places[0].items():
        heights = np.mean([[y for _, y in chart.lines[part]] for chart in charts], axis=0)
        lines[part] = list(zip(xs, heights.tolist(), strict=True))
    return replace(charts[0], lines=lines), len(charts)


def ablation_figure(
    parameter: str, columns: Sequence[Column], models: Sequence[Model], labels: Mapping[str, str]
) -> Figure:
    """Draw scores along a parameter, with a panel for each column.

    Models that differ only in that parameter make a line. One that lacks it is a level line.
    """
    check_parameters([parameter], models)
    names = _with_marks(model_labels(models, labels, [parameter]))
    legend = list(dict.fromkeys(names.values()))
    _check_count(len(legend))
    values = {m: m.parameters[parameter] for m in models if parameter in m.parameters}
    places = list(dict.fromkeys(map(str, sorted(values.values(), key=_value_order))))
    figure = Figure([], [])
    for column in columns:
        assert column.board
        lines: dict[str, dict[str, Estimate]] = {}
        levels: dict[str, Estimate] = {}
        for model in models:
            if not (entry := model.entries.get(column.board.id)) or not entry.has(column.metric):
                continue
            estimate, scale = entry.estimate(column.metric), entry.scale(column.metric)
            if model in values:
                lines.setdefault(names[model], {})[str(values[model])] = estimate
            else:
                levels[names[model]] = estimate
            figure.records.append(
                {
                    "model": names[model],
                    "protocol": title(column.board),
                    "metric": column.metric,
                    f"param_{parameter}": values.get(model),
                    **vars(estimate),
                    "spread": entry.spread(column.metric),
                    "seeds": len(entry.results),
                    "id": entry.id,
                }
            )
        x_label = labels.get(parameter, parameter)
        axes = Axes(x_label, places, column.heading, percent=scale.is_fraction)
        drawn = ablation(f"{column.heading}, with 95% intervals", lines, levels, axes, legend)
        figure.panels.append(replace(drawn, subtitle=title(column.board, column.group)))
    return figure


def _value_order(value: object) -> tuple[float, object]:
    return (value if isinstance(value, int | float) else float("inf")), natural_key(str(value))


def _with_marks(names: Mapping[Model, str]) -> dict[Model, str]:
    """Add each model's marks to its name, since a plot has no footnotes."""
    marked = {}
    for model, name in names.items():
        marks = (mark for entry in model.entries.values() for mark in score_marks(entry))
        said = mark_list(mark for mark in marks if mark.label not in name)
        marked[model] = f"{name}; {said}" if said else name
    return marked


def _check_count(lines: int) -> None:
    if lines > MOST_LINES:
        raise GaitbenchError(
            f"{lines:,} lines are too many for one plot. Choose up to {MOST_LINES} with --model."
        )
