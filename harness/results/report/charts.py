"""Charts, as Vega-Lite. Users' text goes only in data and titles, never in a field's name."""

from collections.abc import Mapping, Sequence
from typing import Any

from ....leaderboard.views.blocks import Plot
from ...metrics.scorecard import Chart, Matrix
from ...metrics.statistics.intervals import Estimate
from .palette import COLOURS, DARKEST_INKED, MOST_LABELLED_CELLS, RATES

Spec = dict[str, Any]

HEIGHT = 330
MOST_POINTS = 400
MOST_CELLS = 1600
_ZERO = "#002051"
_DASHES = [[1, 0], [7, 3], [2, 3], [9, 3, 2, 3]]
_LEGEND = {"orient": "bottom", "title": None, "labelLimit": 130, "offset": 8}


def field(name: str, kind: str = "quantitative", **more: Any) -> Spec:
    return {"field": name, "type": kind, **more}


def plot(title: str, rows: Sequence[Mapping[str, Any]], layers: list[Spec], **more: Any) -> Plot:
    spec = {"data": {"values": rows}, "layer": layers, "height": HEIGHT, "description": title}
    config = {"mark": {"aria": False}, "axis": {"labelPadding": 5, "titlePadding": 8}}
    return Plot(title, spec | {"config": config} | more)


def _by_line(names: Sequence[str], channel: str, styles: Sequence[Any]) -> Spec:
    """Tell lines apart by a second channel as well as by colour."""
    stroke = {"symbolType": "stroke", "symbolSize": 500, "symbolStrokeWidth": 2}
    legend = _LEGEND | {"symbolOpacity": 1} | (stroke if channel == "strokeDash" else {})
    legend["columns"] = 3 if max(map(len, names)) <= 8 else 2  # To fit a phone.
    shown = legend if len(names) > 1 else None
    return {
        key: field("line", "nominal", scale={"domain": list(names), "range": held}, legend=shown)
        for key, held in (("color", COLOURS), (channel, styles))
    }


def _tips(**formats: str | None) -> list[Spec]:
    return [field(n, format=f) if f else field(n, "nominal") for n, f in formats.items()]


def curves(chart: Chart) -> Plot:
    training = chart.name.startswith("training/")
    rows: list[Spec] = [
        {"line": name, "x": x, "y": y, "order": order}
        for name, points in chart.lines.items()
        for order, (x, y) in enumerate(points[:: max(len(points) // MOST_POINTS, 1)])
        if x > 0 or not chart.log_x
    ]
    places = sorted({row["x"] for row in rows})
    x_axis: Spec = {"title": chart.x_label, "tickCount": 5}
    if chart.log_x:
        x_axis |= {"format": "~g", "values": [10.0**power for power in range(-8, 1)]}
    elif all(float(row["x"]).is_integer() for row in rows):
        x_axis |= {"tickMinStep": 1, "format": ",d"}
    scale = {"type": "log"} if chart.log_x else {"nice": False, "zero": False}
    y_axis = {"title": chart.y_label} | ({} if training else {"format": "%"})
    encoding = {
        "x": field("x", scale=scale, axis=x_axis),
        "y": field("y", scale={"zero": False} if training else {"domain": [0, 1]}, axis=y_axis),
    }
    lines = _by_line(list(chart.lines), "strokeDash", _DASHES)
    tips = _tips(line=None, x=".4~g", y=".4~g" if training else ".1%")
    filled = lines["color"] | {"legend": None}
    dots = {"type": "circle", "size": 45, "opacity": float(len(places) <= 6)}
    layers = [
        {"mark": {"type": "line", "strokeWidth": 2}, "encoding": lines | {"order": field("order")}},
        {"mark": dots, "encoding": {"fill": filled, "tooltip": tips}},
    ]
    title = f"{chart.title}: {chart.y_label}" if training else chart.title
    return plot(title, rows, layers, encoding=encoding, resolve={"legend": {"fill": "independent"}})


def profile(
    title: str, lines: Mapping[str, Mapping[str, Estimate]], y_label: str, *, signed: bool = False
) -> Plot:
    """Draw figures along a label such as the view, each on its interval.

    `signed` ones are differences, which stand about a line at zero.
    """
    rows = [
        {"line": name, "at": label, **vars(estimate)}
        for name, points in lines.items()
        for label, estimate in points.items()
    ]
    labels = list(dict.fromkeys(row["at"] for row in rows))
    shapes = _by_line(list(lines), "shape", ["circle", "square", "triangle-up", "diamond", "cross"])
    colour = {"color": shapes["color"]}
    axis = {"title": y_label, "format": "%", "tickCount": 6}
    if signed:
        axis["labelExpr"] = "datum.value ? format(100 * datum.value, '+~g') : '0'"
    slanted = sum(map(len, labels)) > 44
    x_axis = {"title": None, "labelAngle": -40 if slanted else 0, "labelFlush": False}
    x = {"x": field("at", "nominal", scale={"domain": labels, "paddingInner": 0.5}, axis=x_axis)}
    x["xOffset"] = field("line", "nominal", scale={"domain": list(lines)})
    y = {"y": field("value", axis=axis, scale={"zero": True})}
    tips = {"tooltip": _tips(line=None, at=None, value=".1%", low=".1%", high=".1%")}
    reach = {"y": field("low", axis=axis), "y2": {"field": "high"}}
    layers: list[Spec] = [
        {
            "mark": {"type": "rule", "strokeWidth": 2, "opacity": 0.5},
            "encoding": x | reach | colour,
        },
        {
            "mark": {"type": "point", "filled": True, "size": 60, "opacity": 1},
            "encoding": x | y | shapes | tips,
        },
    ]
    if signed:
        zero = {"mark": {"type": "rule", "color": COLOURS[-1]}, "encoding": {"y": {"datum": 0}}}
        return plot(title, rows, [*layers, zero])
    joined = {"mark": {"type": "line", "strokeWidth": 1.5}, "encoding": x | y | colour}
    return plot(title, rows, [joined, *layers])


def heatmap(matrix: Matrix, *, reach: float | None = None) -> Plot:
    """Draw rates in percent, or differences of up to `reach` points either way."""
    labelled = max(len(matrix.rows), len(matrix.columns)) <= MOST_LABELLED_CELLS
    # A large confusion matrix is mostly zeros, which its background stands for.
    sparse = len(matrix.rows) * len(matrix.columns) > MOST_CELLS and not reach
    rows = [
        {"row": row, "column": column, "percent": 100 * value}
        for row, values in zip(matrix.rows, matrix.values, strict=True)
        for column, value in zip(matrix.columns, values, strict=True)
        if value or (value is not None and not sparse)
    ]
    scale: Spec = {"scheme": RATES, "domain": [0, 100]}
    dark = f"datum.percent < {DARKEST_INKED}"
    if reach:
        scale = {"domain": [-reach, 0, reach], "range": [COLOURS[1], "#f2f2f2", COLOURS[0]]}
        scale["interpolate"] = "lab"
        dark = f"abs(datum.percent) > {0.75 * reach}"
    axis: Spec = {"ticks": False, "domain": False, "labelFlush": False, "labelOverlap": True}
    axis["labelFontSize"] = 11
    angle = 0 if sum(map(len, matrix.columns)) <= 36 else -90
    sides = {"x": ("column", matrix.columns, matrix.column_label, angle)}
    sides["y"] = ("row", matrix.rows, matrix.row_label, 0)
    encoding: Spec = {
        key: field(
            name, "nominal", scale={"domain": held}, axis=axis | {"title": t, "labelAngle": a}
        )
        for key, (name, held, t, a) in sides.items()
    }
    encoding["tooltip"] = _tips(row=None, column=None, percent=".1f")
    legend = None if labelled else {"title": "%", "gradientThickness": 10}
    fill = field("percent", scale=scale, legend=legend)
    layers: list[Spec] = [{"mark": "rect", "encoding": {"fill": fill}}]
    if labelled:
        ink = {"condition": {"test": dark, "value": "white"}, "value": "black"}
        text = {"text": field("percent", format=".0f"), "color": ink}
        layers.append({"mark": {"type": "text", "fontSize": 11}, "encoding": text})
    height = min(90 + 44 * len(matrix.rows), 350)
    view = {"fill": _ZERO if sparse else None}
    return plot(matrix.title, rows, layers, encoding=encoding, height=height, view=view)
