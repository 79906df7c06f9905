"""Saving charts as PNG, PDF and SVG files."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import vl_convert

from ..entries import Entry, title
from .charts import Plot, Spec, curve_plots, matrix_plots
from .formatting import file_name

PICTURES: dict[str, Callable[[str], bytes]] = {
    "pdf": vl_convert.svg_to_pdf,
    "png": lambda svg: vl_convert.svg_to_png(svg, scale=1.5),
    "svg": str.encode,
}
"""For each suffix, a function from an SVG to that file's content."""
_WIDTH = 480
_PANEL = {"width": 300, "height": 220}


def write_plots(entry: Entry, folder: Path, formats: Sequence[str] = ("png",)) -> list[Path]:
    """Write each of an entry's charts in each format, and return the files."""
    folder.mkdir(parents=True, exist_ok=True)
    subtitle = f"{entry.configuration.short_label(40)} on {title(entry.board)}"
    written = []
    for name, plot in (matrix_plots(entry) | curve_plots(entry)).items():
        svg = as_svg([replace(plot, subtitle=subtitle)])
        for suffix in formats:
            written.append(folder / f"{file_name(name)}.{suffix}")
            written[-1].write_bytes(PICTURES[suffix](svg))
    return written


@cache
def warm_up() -> None:
    """Start the renderer, which takes most of a second, before there is a chart to draw."""
    text = {"data": {"values": [{}]}, "mark": {"type": "text", "text": "a"}}
    PICTURES["png"](vl_convert.vegalite_to_svg(text, allowed_base_urls=[]))


def as_svg(panels: Sequence[Plot]) -> str:
    """Draw one chart, or several in a grid with one legend."""
    fonts = {"labelFontSize": 12, "titleFontSize": 13, "titleFontWeight": "normal"}
    config = panels[0].spec["config"]
    config = config | {"axis": config["axis"] | fonts, "legend": fonts}
    spec = _titled(panels[0]) | {"width": _WIDTH}
    if len(panels) > 1:
        across = 2 if len(panels) in (2, 4) else 3
        spec = {"concat": [_titled(panel) | _PANEL for panel in panels], "columns": across}
    spec |= {"padding": 12, "config": config}
    text = json.dumps(spec, ensure_ascii=False).encode(errors="replace").decode()
    svg = vl_convert.vegalite_to_svg(text, allowed_base_urls=[])
    return "".join(c if c.isprintable() else " " for c in svg)  # XML allows no control character.


def _titled(plot: Plot) -> Spec:
    heading = {"text": plot.title, "subtitle": plot.subtitle, "fontSize": 13, "offset": 10}
    return {key: part for key, part in plot.spec.items() if key != "config"} | {"title": heading}
