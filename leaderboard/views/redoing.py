"""The part of an entry's page that says how to redo it, and offers its bundle."""

from ...harness.errors import GaitbenchError
from ...harness.results.entries import Entry
from ...harness.results.redo.bundle import bundle_bytes
from ...harness.results.redo.public import for_bundle
from ...harness.results.redo.stored import redo_jobs
from .blocks import Code, Download, Downloads, View
from .markup import aside, tag

MOST_NAMED = 8


def how_to_redo(entry: Entry, *, published: bool) -> View:
    """With `published`, the visitor has no such home, and the bundle has only the source shown."""
    yield tag("h3", "To redo it")
    try:
        (job,) = redo_jobs([entry], published=published)
    except GaitbenchError as error:
        yield aside(str(error))
        return
    file = f"redo-{entry.id}-{entry.board.id[:6]}.zip"
    if not published:
        yield tag("p", "In this home, from any folder:")
        yield Code(f"gaitbench redo {entry.id}")
    yield tag("p", "On any machine, from its bundle:")
    yield Downloads([Download("Bundle", file, lambda: bundle_bytes([for_bundle(job)]))])
    yield Code(f"gaitbench redo {file}")
    text = "A redo runs the code in the bundle, so read it first. The bundle holds no data set."
    if lacking := [key for key in job.recipe.files if key not in job.contents]:
        more = f" and {len(lacking) - MOST_NAMED:,} more" if len(lacking) > MOST_NAMED else ""
        text += f" You also need {', '.join(lacking[:MOST_NAMED])}{more}."
    yield aside(text)
