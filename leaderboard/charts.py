"""The page's charts."""

from collections.abc import Sequence

import altair as alt
import pandas as pd

from ..harness.metrics.scorecard import Matrix
from ..harness.results.entries import Entry

CELL = 44
MOST_LABELLED_CELLS = 16


def intervals(entries: Sequence[Entry], metric: str) -> alt.LayerChart:
    """Draw each entry's score as a dot on its interval."""
    rows = [
        {"entry": f"{entry.submission.name} ({entry.id})", **vars(entry.estimate(metric))}
        for entry in entries
    ]
    base = alt.Chart(pd.DataFrame(rows), height=alt.Step(26)).encode(
        y=alt.Y("entry:N", sort=None, title=None, axis=alt.Axis(labelLimit=260)),
        tooltip=[alt.Tooltip(f"{name}:Q", format=".1%") for name in ("value", "low", "high")],
    )
    axis = alt.Axis(format="%", title=metric)
    bars = base.mark_rule(color="#56B4E9", strokeWidth=3).encode(
        x=alt.X("low:Q", axis=axis), x2="high:Q"
    )
    dots = base.mark_circle(color="#0072B2", size=110, opacity=1).encode(
        x=alt.X("value:Q", axis=axis)
    )
    return alt.layer(bars, dots)  # type: ignore[return-value]


def heatmap(matrix: Matrix) -> alt.LayerChart:
    rows = [
        {"row": row, "column": column, "rate": 100 * value}
        for row, values in zip(matrix.rows, matrix.values, strict=True)
        for column, value in zip(matrix.columns, values, strict=True)
        if value is not None
    ]
    labelled = max(len(matrix.rows), len(matrix.columns)) <= MOST_LABELLED_CELLS
    step = alt.Step(CELL if labelled else CELL // 3)
    base = alt.Chart(pd.DataFrame(rows), width=step, height=step).encode(
        x=alt.X("column:N", scale=alt.Scale(domain=matrix.columns), title=matrix.column_label).axis(
            labelAngle=0 if labelled else -90
        ),
        y=alt.Y("row:N", scale=alt.Scale(domain=matrix.rows), title=matrix.row_label),
        tooltip=["row:N", "column:N", alt.Tooltip("rate:Q", format=".1f")],
    )
    scale = alt.Scale(scheme="cividis", domain=[0, 100])
    layers = [base.mark_rect().encode(color=alt.Color("rate:Q", scale=scale, title="%"))]
    if labelled:
        ink = alt.when(alt.datum.rate < 55).then(alt.value("white")).otherwise(alt.value("black"))
        layers.append(base.mark_text().encode(text=alt.Text("rate:Q", format=".1f"), color=ink))
    return alt.layer(*layers)  # type: ignore[return-value]
