"""Saving an entry's charts as PNG and PDF files."""

import json
from collections.abc import Sequence
from pathlib import Path

import vl_convert

from ..entries import Entry, title
from .charts import Plot, curve_plots, matrix_plots
from .formatting import file_name

_FORMATS = {"png": lambda svg: vl_convert.svg_to_png(svg, scale=1.5), "pdf": vl_convert.svg_to_pdf}
_WIDTH = 480


def write_plots(entry: Entry, folder: Path, formats: Sequence[str] = ("png",)) -> list[Path]:
    """Write each of an entry's charts in each format, and return the files."""
    folder.mkdir(parents=True, exist_ok=True)
    subtitle = f"{entry.submission.name[:40]} on {title(entry.board)}"
    written = []
    for name, plot in (matrix_plots(entry) | curve_plots(entry)).items():
        svg = _svg(plot, subtitle)
        for suffix in formats:
            written.append(folder / f"{file_name(name)}.{suffix}")
            written[-1].write_bytes(_FORMATS[suffix](svg))
    return written


def png(plot: Plot, subtitle: str) -> bytes:
    """Return a plot as a PNG image."""
    return _FORMATS["png"](_svg(plot, subtitle))


def _svg(plot: Plot, subtitle: str) -> str:
    heading = {"text": plot.title, "subtitle": subtitle, "fontSize": 13, "offset": 10}
    fonts = {"labelFontSize": 12, "titleFontSize": 13, "titleFontWeight": "normal"}
    config = plot.spec["config"]
    config = config | {"axis": config["axis"] | fonts, "legend": fonts}
    spec = plot.spec | {"title": heading, "width": _WIDTH, "padding": 12, "config": config}
    text = json.dumps(spec, ensure_ascii=False).encode(errors="replace").decode()
    svg = vl_convert.vegalite_to_svg(text, allowed_base_urls=[])
    return "".join(c if c.isprintable() else " " for c in svg)  # XML allows no control character.
