"""An entry's matrices and charts, as picture files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from ...metrics.scorecard import Chart, Matrix, Table
from ..entries import Entry, title
from .formatting import file_name
from .palette import COLOURS, DARKEST_INKED, MOST_LABELLED_CELLS, RATES

_STYLE = {"text.parse_math": False, "font.size": 9}  # Users' names stay text.


def write_plots(entry: Entry, folder: Path, formats: Sequence[str] = ("png",)) -> list[Path]:
    folder.mkdir(parents=True, exist_ok=True)
    written = []
    with mpl.rc_context(_STYLE):  # type: ignore[arg-type]
        for name, figure in _figures(entry):
            for suffix in formats:
                written.append(folder / f"{file_name(name)}.{suffix}")
                figure.savefig(written[-1], dpi=130)
    return written


def _figures(entry: Entry) -> Iterator[tuple[str, Figure]]:
    source = f"{entry.submission.name[:40]} on {title(entry.board)}"
    for matrix in entry.matrices:
        yield matrix.name, _heatmap(matrix, source)
    for table in entry.profiles:
        yield table.title, _profile(table, entry, source)
    for chart in entry.charts:
        yield chart.name, _lines(chart, source)


def _heatmap(matrix: Matrix, source: str) -> Figure:
    values = 100 * np.array(matrix.values, dtype=float)
    figure = Figure((6.4, 5.6))
    axes = figure.add_axes((0.13, 0.13, 0.72, 0.76))
    image = axes.imshow(values, cmap=RATES, vmin=0, vmax=100, aspect="auto")
    figure.colorbar(image, figure.add_axes((0.87, 0.13, 0.03, 0.76)), label="%")
    for axis, labels in ((axes.xaxis, matrix.columns), (axes.yaxis, matrix.rows)):
        step = -(-len(labels) // MOST_LABELLED_CELLS)
        axis.set_ticks(range(0, len(labels), step), labels[::step])
    if max(map(len, matrix.columns)) > 3:
        axes.tick_params(axis="x", labelrotation=45)
    if max(values.shape) <= MOST_LABELLED_CELLS:
        for (row, column), value in np.ndenumerate(values):
            if not np.isnan(value):
                ink = "white" if value < DARKEST_INKED else "black"
                axes.text(column, row, f"{value:.0f}", ha="center", va="center", color=ink)
    axes.set(xlabel=matrix.column_label, ylabel=matrix.row_label)
    axes.set_title(f"{matrix.title}\n{source}", fontsize=9)
    return figure


def _profile(table: Table, entry: Entry, source: str) -> Figure:
    lines = {
        label: [(float(x), entry.estimate(m).value) for x, m in enumerate(row) if entry.has(m)]
        for label, row in table.rows.items()
    }
    figure = _lines(Chart("", table.title, "", "rank-1", lines), source)
    figure.axes[0].set_xticks(range(len(table.columns)), table.columns)
    return figure


def _lines(chart: Chart, source: str) -> Figure:
    figure = Figure((6.4, 4.4))
    axes = figure.add_axes((0.11, 0.12, 0.85, 0.75))
    drawn = []
    for index, points in enumerate(chart.lines.values()):
        dashes = ("-", "--", "-.", ":")[index % 4]  # For print in grey.
        xy = np.array(points, dtype=float).reshape(-1, 2)
        drawn += axes.plot(*xy.T, dashes, color=COLOURS[index % len(COLOURS)])
    if chart.log_x:
        axes.set_xscale("log", nonpositive="mask")
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        axes.xaxis.set_minor_formatter(FuncFormatter(lambda value, _: ""))
    elif all(float(x).is_integer() for points in chart.lines.values() for x, _ in points):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    if not chart.name.startswith("training/"):
        axes.set_ylim(0, 1.02)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    axes.set_title(f"{chart.title}\n{source}", fontsize=9)
    axes.grid(alpha=0.3)
    axes.legend(drawn, list(chart.lines), ncols=1 + len(drawn) // 8)
    return figure
