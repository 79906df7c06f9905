"""Plots of several entries of one board together: their curves, and their scores by a parameter."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from ...harness.errors import GaitbenchError
from ...harness.results.entries import Entry
from ...harness.results.report.charts import COLOURS
from ...harness.results.report.formats import as_csv
from ...harness.results.report.formatting import file_name
from ...harness.results.report.paper.columns import score_columns
from ...harness.results.report.paper.plots import (
    Figure,
    ablation_figure,
    curve_titles,
    curves_figure,
)
from ...harness.results.report.paper.rows import Model, model_labels
from .blocks import Download, Downloads, View
from .legend import with_legend
from .markup import aside

MOST_LINES = len(COLOURS)
MOST_POINTS = 100
ALONG = "along:"


def curves_of(entries: Sequence[Entry]) -> dict[str, str]:
    """Return the titles of the curves that the first entries have, by name."""
    return curve_titles(entries[:MOST_LINES])


def ablations_of(entries: Sequence[Entry]) -> dict[str, str]:
    """Return a name and a title for each parameter that has several values in one submission."""
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for entry in entries[:MOST_POINTS]:
        for parameter, value in entry.submission.parameters.items():
            values[entry.submission.name, parameter].add(str(value))
    return {ALONG + name: f"Score by {name}" for (_, name), own in values.items() if len(own) > 1}


def together(name: str, entries: Sequence[Entry]) -> View:
    """Draw one of `curves_of` or `ablations_of`, for as many of the entries as there is room."""
    board = entries[0].board
    models = [Model({board.id: entry}) for entry in entries[:MOST_POINTS]]
    try:
        if name.startswith(ALONG):
            figure = _ablation(name.removeprefix(ALONG), models)
        else:
            figure = curves_figure(name, [board], models[:MOST_LINES], {})
    except GaitbenchError as error:
        yield aside(str(error))
        return
    yield from with_legend(figure.panels)
    if (drawn := len({record["id"] for record in figure.records})) < len(entries):
        yield aside(f"It shows {drawn:,} of the {len(entries):,} entries.")
    file = f"{file_name(f'{name} {board.id[:6]} {board.protocol}')}.csv"
    yield Downloads([Download("This plot's data", file, partial(as_csv, figure.records))])


def _ablation(parameter: str, models: Sequence[Model]) -> Figure:
    """Models with the parameter get their lines first, and the best others fill what is left."""
    names = model_labels(models, {}, [parameter])
    ordered = sorted(models, key=lambda model: parameter not in model.parameters)
    lines = list(dict.fromkeys(names[model] for model in ordered))[:MOST_LINES]
    kept = [model for model in ordered if names[model] in lines]
    return ablation_figure(parameter, score_columns([kept[0].first.board], kept, [], {}), kept, {})
