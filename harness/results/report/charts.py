"""Every chart, as a Vega-Lite specification. Pages draw these, and `plots` saves them as files.

A user's text goes only into data and titles, never into a field's name or an expression.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...metrics.scorecard import Chart, Matrix, Table
from ...metrics.statistics.intervals import Estimate
from ..entries import Entry

Spec = dict[str, Any]

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#888888"]
"""Okabe and Ito's palette for colour-blind readers, with grey for its black."""

HEIGHT = 330
MOST_LABELLED_CELLS = 16
FEW_PLACES = 6
"""A line with at most this many points has a dot and a label at each."""
MOST_POINTS = 400
MOST_CELLS = 1600
_ZERO_COLOUR = "#002051"
_DARK_BELOW = 55  # A cell under this percentage is too dark for black text.
_DASHES = [[1, 0], [7, 3], [2, 3], [9, 3, 2, 3]]
_SHAPES = ["circle", "square", "triangle-up", "diamond", "cross"]
_LEGEND = {"orient": "bottom", "title": None, "labelLimit": 130, "offset": 8}


@dataclass(frozen=True)
class Plot:
    """A Vega-Lite specification, and the title to show above it."""

    title: str
    spec: dict[str, Any]
    subtitle: str = ""


@dataclass(frozen=True)
class Axes:
    """The titles of a chart's axes, the places along x, and whether y is in percent."""

    x_label: str
    places: Sequence[str]
    y_label: str
    percent: bool


def curve_plots(entry: Entry) -> dict[str, Plot]:
    """Return an entry's scores along labels such as the view, and then its curves, by name."""
    profiles = {table.title: _table_profile(entry, table) for table in entry.profiles}
    lines = {chart.name: curves(chart) for chart in entry.charts if any(chart.lines.values())}
    return {name: found for name, found in profiles.items() if found} | lines


def matrix_plots(entry: Entry) -> dict[str, Plot]:
    """Return an entry's matrices, by name."""
    return {matrix.name: heatmap(matrix) for matrix in entry.matrices}


def _table_profile(entry: Entry, table: Table) -> Plot | None:
    """Return None unless the table holds fractions, since the axis shows percentages."""
    metrics = [metric for row in table.rows.values() for metric in row if entry.has(metric)]
    if not metrics or not all(entry.scale(metric).is_fraction for metric in metrics):
        return None
    lines = {
        name: {
            c: entry.estimate(m) for c, m in zip(table.columns, row, strict=True) if entry.has(m)
        }
        for name, row in table.rows.items()
    }
    return profile(table.title, lines, metrics[0].partition("/")[0].replace("rank1", "rank-1"))


def field(name: str, kind: str = "quantitative", **more: Any) -> Spec:
    return {"field": name, "type": kind, **more}


def plot(title: str, rows: Sequence[Mapping[str, Any]], layers: list[Spec], **more: Any) -> Plot:
    spec = {"data": {"values": rows}, "layer": layers, "height": HEIGHT, "description": title}
    config = {"mark": {"aria": False}, "axis": {"labelPadding": 5, "titlePadding": 8}}
    return Plot(title, spec | {"config": config} | more)


def _by_line(
    names: Sequence[str], channel: str, styles: Sequence[Any], *, models: bool = False
) -> Spec:
    """Tell lines apart by a second channel as well as by colour. `models` are named in full."""
    stroke = {"symbolType": "stroke", "symbolSize": 500, "symbolStrokeWidth": 2}
    legend = _LEGEND | {"symbolOpacity": 1} | (stroke if channel == "strokeDash" else {})
    legend["columns"] = 3 if max(map(len, names)) <= 8 else 2  # To fit a phone.
    if models:
        legend |= {"labelLimit": 0, "columns": 1}
    shown = legend if models or len(names) > 1 else None
    return {
        key: field("line", "nominal", scale={"domain": list(names), "range": values}, legend=shown)
        for key, values in (("color", COLOURS), (channel, styles))
    }


def _thinned(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Return about `MOST_POINTS` evenly spaced points of a line, with both of its ends."""
    return [*points[: -1 : max(len(points) // MOST_POINTS, 1)], *points[-1:]]


def _tooltip(**formats: str | None) -> list[Spec]:
    return [field(n, format=f) if f else field(n, "nominal") for n, f in formats.items()]


def curves(chart: Chart, legend: Sequence[str] = ()) -> Plot:
    """Draw lines, such as a CMC curve or a training loss.

    If the lines are models, `legend` lists them all, so that each has one colour in every panel.
    """
    training = chart.name.startswith("training/")
    rows: list[Spec] = [
        # A sum just above 1 would stretch the axis to 105%.
        {"line": name, "x": x, "y": y if training else round(y, 9), "order": order}
        for name, points in chart.lines.items()
        for order, (x, y) in enumerate(_thinned(points))
        if x > 0 or not chart.log_x
    ]
    places = sorted({row["x"] for row in rows})
    x_axis: Spec = {"title": chart.x_label, "tickCount": 5}
    if chart.log_x:
        x_axis |= {"format": "~g", "values": [10.0**power for power in range(-8, 1)]}
    elif all(float(row["x"]).is_integer() for row in rows):
        x_axis |= {"tickMinStep": 1, "format": ",d"}
        if len(places) <= FEW_PLACES:
            x_axis |= {"values": places, "labelOverlap": False}
    scale = {"type": "log"} if chart.log_x else {"nice": False, "zero": False}
    y_axis = {"title": chart.y_label} | ({} if training else {"format": "~%"})
    # Models are often close to each other, so their plot shows only the range that they use.
    y_scale = {"zero": False} if training or legend else {"domain": [0, 1]}
    encoding = {
        "x": field("x", scale=scale, axis=x_axis),
        "y": field("y", scale=y_scale, axis=y_axis),
    }
    lines = _by_line(legend or list(chart.lines), "strokeDash", _DASHES, models=bool(legend))
    tooltip = _tooltip(line=None, x=".4~g", y=".4~g" if training else ".1%")
    filled = lines["color"] | {"legend": None}
    dots = {"type": "circle", "size": 45, "opacity": float(len(places) <= FEW_PLACES)}
    layers = [
        {"mark": {"type": "line", "strokeWidth": 2}, "encoding": lines | {"order": field("order")}},
        {"mark": dots, "encoding": {"fill": filled, "tooltip": tooltip}},
    ]
    title = f"{chart.title}: {chart.y_label}" if training else chart.title
    return plot(title, rows, layers, encoding=encoding, resolve={"legend": {"fill": "independent"}})


def profile(
    title: str, lines: Mapping[str, Mapping[str, Estimate]], y_label: str, *, signed: bool = False
) -> Plot:
    """Draw scores along a label such as the view, each with its interval.

    With `signed` they are differences, and a line is drawn at zero.
    """
    rows = [
        {"line": name, "at": label, **vars(estimate)}
        for name, points in lines.items()
        for label, estimate in points.items()
    ]
    labels = list(dict.fromkeys(row["at"] for row in rows))
    shapes = _by_line(list(lines), "shape", _SHAPES)
    colour = {"color": shapes["color"]}
    axis = {"title": y_label, "format": "%", "tickCount": 6}
    if signed:
        axis["labelExpr"] = "datum.value ? format(100 * datum.value, '+~g') : '0'"
    slanted = sum(map(len, labels)) > 36
    x_axis = {"title": None, "labelAngle": -40 if slanted else 0, "labelFlush": False}
    x_axis["labelOverlap"] = len(labels) > MOST_LABELLED_CELLS  # True hides those that overlap.
    x = {"x": field("at", "nominal", scale={"domain": labels, "paddingInner": 0.5}, axis=x_axis)}
    x["xOffset"] = field("line", "nominal", scale={"domain": list(lines)})
    y = {"y": field("value", axis=axis, scale={"zero": True})}
    tooltip = {"tooltip": _tooltip(line=None, at=None, value=".1%", low=".1%", high=".1%")}
    interval = {"y": field("low", axis=axis), "y2": {"field": "high"}}
    layers: list[Spec] = [
        {
            "mark": {"type": "rule", "strokeWidth": 2, "opacity": 0.5},
            "encoding": x | interval | colour,
        },
        {
            "mark": {"type": "point", "filled": True, "size": 60, "opacity": 1},
            "encoding": x | y | shapes | tooltip,
        },
    ]
    if signed:
        zero = {"mark": {"type": "rule", "color": COLOURS[-1]}, "encoding": {"y": {"datum": 0}}}
        return plot(title, rows, [*layers, zero])
    joined = {"mark": {"type": "line", "strokeWidth": 1.5}, "encoding": x | y | colour}
    return plot(title, rows, [joined, *layers])


def ablation(
    title: str,
    lines: Mapping[str, Mapping[str, Estimate]],
    levels: Mapping[str, Estimate],
    axes: Axes,
    legend: Sequence[str],
) -> Plot:
    """Draw models' scores along a parameter. Each of `levels` is a line across the whole plot."""
    rows = [
        {"line": name, "at": place, **vars(points[place])}
        for name, points in lines.items()
        for place in axes.places
        if place in points
    ]
    rows += [{"line": name, "level": estimate.value} for name, estimate in levels.items()]
    shapes = _by_line(legend, "shape", _SHAPES, models=True)
    colour = {"color": shapes["color"]}
    y_axis = {"title": axes.y_label, "tickCount": 6} | ({"format": "~%"} if axes.percent else {})
    x_axis = {"title": axes.x_label, "labelAngle": -40 if sum(map(len, axes.places)) > 44 else 0}
    x_axis["labelOverlap"] = len(axes.places) > MOST_LABELLED_CELLS
    places = {"domain": list(axes.places), "paddingInner": 0.8, "paddingOuter": 0.3}
    x = {"x": field("at", "nominal", scale=places, axis=x_axis)}
    x["xOffset"] = field("line", "nominal", scale={"domain": list(lines)})

    def layer(mark: Spec, height: str, encoding: Spec) -> Spec:
        y = field(height, axis=y_axis, scale={"zero": False})
        return {"mark": mark, "encoding": encoding | {"y": y}, "transform": [_having(height)]}

    number = ".1%" if axes.percent else ".4~g"
    tooltip = {"tooltip": _tooltip(line=None, at=None, value=number, low=number, high=number)}
    upper = {"y2": {"field": "high"}}
    layers = [
        layer({"type": "rule", "strokeWidth": 1.5, "strokeDash": _DASHES[1]}, "level", colour),
        layer({"type": "line", "strokeWidth": 2}, "value", x | colour),
        layer({"type": "rule", "strokeWidth": 2, "opacity": 0.5}, "low", x | colour | upper),
        layer(
            {"type": "point", "filled": True, "size": 60, "opacity": 1},
            "value",
            x | shapes | tooltip,
        ),
    ]
    return plot(title, rows, layers)


def _having(name: str) -> Spec:
    return {"filter": {"field": name, "valid": True}}


def heatmap(matrix: Matrix, *, limit: float | None = None) -> Plot:
    """Draw rates in percent, or differences from `-limit` to `limit` points."""
    labelled = max(len(matrix.rows), len(matrix.columns)) <= MOST_LABELLED_CELLS
    # A large confusion matrix is mostly zeros, so the background has their colour.
    sparse = len(matrix.rows) * len(matrix.columns) > MOST_CELLS and not limit
    rows = [
        {"row": row, "column": column, "percent": 100 * value}
        for row, values in zip(matrix.rows, matrix.values, strict=True)
        for column, value in zip(matrix.columns, values, strict=True)
        if value or (value is not None and not sparse)
    ]
    scale: Spec = {"scheme": "cividis", "domain": [0, 100]}
    dark = f"datum.percent < {_DARK_BELOW}"
    if limit:
        scale = {"domain": [-limit, 0, limit], "range": [COLOURS[1], "#f2f2f2", COLOURS[0]]}
        scale["interpolate"] = "lab"
        dark = f"abs(datum.percent) > {0.75 * limit}"
    axis: Spec = {"ticks": False, "domain": False, "labelFlush": False, "labelOverlap": True}
    axis["labelFontSize"] = 11
    angle = 0 if sum(map(len, matrix.columns)) <= 36 else -90
    sides = {"x": ("column", matrix.columns, matrix.column_label, angle)}
    sides["y"] = ("row", matrix.rows, matrix.row_label, 0)
    encoding: Spec = {
        key: field(
            name, "nominal", scale={"domain": values}, axis=axis | {"title": t, "labelAngle": a}
        )
        for key, (name, values, t, a) in sides.items()
    }
    encoding["tooltip"] = _tooltip(row=None, column=None, percent=".1f")
    legend = None if labelled else {"title": "%", "gradientThickness": 10}
    fill = field("percent", scale=scale, legend=legend)
    layers: list[Spec] = [{"mark": "rect", "encoding": {"fill": fill}}]
    if labelled:
        text_colour = {"condition": {"test": dark, "value": "white"}, "value": "black"}
        text = {"text": field("percent", format=".1~f"), "color": text_colour}
        size = 11 if len(matrix.columns) <= 10 else 9  # To fit a phone.
        layers.append({"mark": {"type": "text", "fontSize": size}, "encoding": text})
    height = min(90 + 44 * len(matrix.rows), 350)
    view = {"fill": _ZERO_COLOUR if sparse else None}
    return plot(matrix.title, rows, layers, encoding=encoding, height=height, view=view)
