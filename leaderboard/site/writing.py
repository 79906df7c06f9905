"""Writing the static site into a folder, and keeping that folder true when it is written again."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...harness.errors import GaitbenchError
from ...harness.results.entries import Entry
from ..views.blocks import STYLE
from .drawing import page
from .pages import Site

LISTING = ".gaitbench-site"
"""It names the files that we wrote, which are the only ones that we replace or delete."""

_VEGA = "/* Vega, Vega-Lite and Vega-Embed, as vl-convert bundles them. BSD-3-Clause. */\n"
_ASSETS = [
    STYLE,
    STYLE.with_name("icon.svg"),
    Path(__file__).with_name("site.css"),
    Path(__file__).with_name("site.js"),
]


def write_site(entries: Sequence[Entry], folder: Path) -> list[Path]:
    """Write a site that asks nothing of another host, and holds no frames and no embeddings."""
    folder.mkdir(parents=True, exist_ok=True)
    listing = folder / LISTING
    present = {path.name for path in folder.iterdir()}
    ours = present & set(listing.read_text("utf-8").splitlines() if listing.exists() else ())
    with tempfile.TemporaryDirectory() as draft:
        names = []
        for name, text in _files(entries):
            if name in present - ours:
                raise GaitbenchError(
                    f"{folder / name} is not from an earlier export, so nothing was written. "
                    "Move it, or pick another folder."
                )
            (Path(draft) / name).write_text(text, "utf-8", newline="")
            names.append(name)
        listing.write_text("\n".join(sorted({*ours, *names})), "utf-8")
        for name in names:
            shutil.copyfile(Path(draft) / name, folder / name)
    for name in ours - set(names):  # Such as the pages of a withdrawn result.
        (folder / name).unlink()
    listing.write_text("\n".join(names), "utf-8")
    return [folder / name for name in names]


def _files(entries: Sequence[Entry]) -> Iterator[tuple[str, str]]:
    import vl_convert

    site = Site(entries)
    navigation = site.navigation()
    for name, title, blocks in site.pages():
        html, offered = page(title, navigation, blocks)
        yield name, html
        yield from offered.items()
    yield from ((path.name, path.read_text("utf-8")) for path in _ASSETS)
    # Its stub wrongly requires an argument.
    yield "vega.js", _VEGA + vl_convert.javascript_bundle()  # type: ignore[call-arg]
