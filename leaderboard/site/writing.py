"""Writing the static site into a folder, in place of any earlier one."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...harness.results.entries import Entry
from ...harness.results.legacy.exports import listed_pages
from ...harness.results.report.export_folder import FolderUpdate
from ..views.blocks import STYLE
from .drawing import page_files
from .pages import Site

_VEGA = "/* Vega, Vega-Lite and Vega-Embed, as vl-convert bundles them. BSD-3-Clause. */\n"
_ASSETS = [
    STYLE,
    STYLE.with_name("icon.svg"),
    Path(__file__).with_name("site.css"),
    Path(__file__).with_name("site.js"),
]


def write_site(entries: Sequence[Entry], folder: Path) -> list[Path]:
    """Write a site that loads nothing from another host, and has no frames or embeddings."""
    with tempfile.TemporaryDirectory() as draft:
        for name, content in _files(entries):
            encoded = content.encode() if isinstance(content, str) else content
            (Path(draft) / name).write_bytes(encoded)
        return FolderUpdate(folder, Path(draft), listed_pages).apply()


def _files(entries: Sequence[Entry]) -> Iterator[tuple[str, str | bytes]]:
    import vl_convert

    site = Site(entries)
    navigation = site.navigation()
    for name, title, blocks in site.pages():
        yield from page_files(name, title, navigation, blocks).items()
    yield from ((path.name, path.read_text("utf-8")) for path in _ASSETS)
    # Its stub wrongly requires an argument.
    yield "vega.js", _VEGA + vl_convert.javascript_bundle()  # type: ignore[call-arg]
