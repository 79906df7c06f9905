"""Drawing a view's blocks as a page of HTML."""

import json
from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup

from ...harness.results.report.charts import Plot
from ..views.blocks import Block, Code, Downloads, Expander, Plots
from ..views.markup import join, tag

_PAGE = Markup(Path(__file__).with_name("page.html").read_text("utf-8"))


def page(title: str, navigation: Markup, blocks: Iterable[Block]) -> tuple[str, dict[str, str]]:
    """Return a page, and the files that it offers, by name."""
    listed = list(blocks)
    files = {f.file: f.content() for b in listed if isinstance(b, Downloads) for f in b.files}
    has_plots = any(isinstance(block, Plots) for block in listed)
    names = ["vega.js", "site.js"] if has_plots else ["site.js"]
    scripts = join(tag("script", src=name, defer="") for name in names)
    body = join(map(_html, listed))
    return _PAGE.format(title=title, scripts=scripts, navigation=navigation, body=body), files


def _html(block: Block) -> Markup:
    match block:
        case Plots():
            return tag("div.plots", map(_plot, block.plots), style=f"--across:{block.across}")
        case Code():
            return tag("pre", block.text)
        case Downloads():
            offered = (tag("a", f"↓ {f.label}", href=f.file, download="") for f in block.files)
            return tag("div.row", offered)
        case Expander():
            return tag("details", tag("summary", block.title), map(_html, block.blocks))
        case _:
            return block


def _plot(plot: Plot) -> Markup:
    spec = json.dumps(plot.spec, separators=(",", ":"))
    return tag("div", tag("div.plot-title", plot.title), tag("div.plot", data_spec=spec))
