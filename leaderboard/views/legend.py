"""One legend for several plots of models. It is HTML, so a long name wraps and is never cut."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, cycle
from typing import Any

from markupsafe import Markup

from ...harness.results.report.charts import Plot
from .blocks import Plots, View
from .markup import tag

_SYMBOLS = {"circle": "●", "square": "■", "triangle-up": "▲", "diamond": "◆", "cross": "✚"}
_LEVEL = [7, 3]
"""A model that lacks an ablation's parameter is a dashed line across the plot."""
_SECOND_CHANNELS = {"shape", "strokeDash"}


def with_legend(plots: Sequence[Plot]) -> View:
    """Show plots that have the same lines, below one legend in place of their own."""
    if not plots:
        return
    encodings = (layer["encoding"] for layer in plots[0].spec["layer"])
    lines = next(encoding for encoding in encodings if encoding.keys() & _SECOND_CHANNELS)
    colours, styles = lines["color"]["scale"], (lines.get("shape") or lines["strokeDash"])["scale"]
    items = zip(colours["domain"], cycle(colours["range"]), cycle(styles["range"]))
    levels = {row["line"] for row in plots[0].spec["data"]["values"] if "level" in row}
    yield legend([(_sample(c, _LEVEL if n in levels else style), n) for n, c, style in items])
    yield Plots([replace(plot, spec=_without_legends(plot.spec)) for plot in plots])


def legend(items: Sequence[tuple[str, str]]) -> Markup:
    """Return a list of symbols, each with the name that it stands for."""
    return tag("ul.legend", (tag("li", tag("span.key", key), name) for key, name in items))


def _sample(colour: str, style: str | list[int]) -> Markup:
    """Draw a point's shape, or a line with its lengths of dashes and gaps."""
    if isinstance(style, str):
        return tag("span", _SYMBOLS[style], style=f"color:{colour}")
    ends = zip(accumulate(style), cycle([colour, "transparent"]))
    stops = ",".join(f"{paint} 0 {end}px" for end, paint in ends)
    return tag("span.line", style=f"background:repeating-linear-gradient(90deg,{stops})")


def _without_legends(spec: dict[str, Any]) -> dict[str, Any]:
    def plain(encoding: dict[str, Any]) -> dict[str, Any]:
        return {k: v | {"legend": None} if "legend" in v else v for k, v in encoding.items()}

    layers = [layer | {"encoding": plain(layer["encoding"])} for layer in spec["layer"]]
    return spec | {"layer": layers}
