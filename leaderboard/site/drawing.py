"""Drawing a view's blocks as a page of HTML."""

import json
from collections.abc import Iterable
from pathlib import Path

from markupsafe import Markup

from ...harness.results.report.charts import Plot
from ..views.blocks import Block, Code, Download, Downloads, Expander, Plots
from ..views.markup import join, tag

_PAGE = Markup(Path(__file__).with_name("page.html").read_text("utf-8"))


def page_files(
    name: str, title: str, navigation: Markup, blocks: Iterable[Block]
) -> dict[str, str | bytes]:
    """Return a page and the files that it offers, by name."""
    files: dict[str, str | bytes] = {}
    scripts = ["site.js"]

    def offer(download: Download) -> Markup:
        # Named after the page, so that two downloads can't share a file.
        file = f"{Path(name).stem}-{len(files) + 1}{Path(download.file).suffix}"
        files[file] = download.content()
        return tag("a", f"↓ {download.label}", href=file, download=download.file)

    def html(block: Block) -> Markup:
        match block:
            case Plots():
                scripts[:] = ["vega.js", "site.js"]
                return tag("div.plots", map(_plot, block.plots), style=f"--across:{block.across}")
            case Code():
                return tag("pre", block.text)
            case Downloads():
                return tag("div.row", map(offer, block.files))
            case Expander():
                return tag("details", tag("summary", block.title), map(html, block.blocks))
            case _:
                return block

    body = join(map(html, blocks))
    loaded = join(tag("script", src=script, defer="") for script in scripts)
    return files | {
        name: _PAGE.format(title=title, scripts=loaded, navigation=navigation, body=body)
    }


def _plot(plot: Plot) -> Markup:
    spec = json.dumps(plot.spec, separators=(",", ":"))
    return tag("div", tag("div.plot-title", plot.title), tag("div.plot", data_spec=spec))
