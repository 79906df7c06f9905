"""How boards, entries and scores are labelled, the same on every page."""

from collections.abc import Iterable, Mapping

from markupsafe import Markup

from ...harness.metrics.scale import Scale
from ...harness.metrics.statistics.intervals import Estimate
from ...harness.results.db.tables import Board
from ...harness.results.entries import Entry
from ...harness.results.marks import Mark, board_marks
from ...harness.results.report import score_table
from ...harness.results.report.formatting import board_notes, number, parameters_text
from ...harness.results.report.glossary import explain
from .blocks import Links
from .markup import aside, badge, join, link, notice, tag

FORMAT_NAMES = {"csv": "CSV", "md": "Markdown", "tex": "LaTeX"}


def mark_badge(mark: Mark) -> Markup:
    """Return a mark as a warning, or if it has no explanation, as a plain fact."""
    return badge(mark.label, "caution", mark.explanation) if mark.explanation else badge(mark.label)


def board_badges(board: Board) -> Markup:
    measured = badge("measured", "measured", "The models were run here.")
    cautions = map(mark_badge, board_marks(board))
    return join(None if board.self_reported else measured, cautions)


def board_notices(board: Board) -> Markup:
    return join(notice(f"{m.label.capitalize()}.", m.explanation) for m in board_marks(board))


def board_line(board: Board, links: Links, page: str = "boards", **chosen: str) -> Markup:
    address = links(page, board=board.id, **chosen)
    return tag("p", link(board.protocol, address), " ", board_badges(board))


def entry_badges(entry: Entry, marks: Iterable[Mark]) -> Markup:
    seeds = badge(f"mean of {len(entry.results)} seeds") if len(entry.results) > 1 else None
    return join(seeds, map(mark_badge, marks))


def entry_link(entry: Entry, links: Links) -> Markup:
    address = links("submission", board=entry.board.id, submission=entry.id)
    return name_link(entry.label, entry, address)


def name_link(label: str, entry: Entry, address: str | None) -> Markup:
    """Link an entry's label, with the settings that follow its name in a lighter type."""
    settings = label.removeprefix(entry.configuration.name)
    text = join(label[: len(label) - len(settings)], tag("span.settings", settings))
    return tag("strong", link(text, address))


def entry_name(entry: Entry, marks: Iterable[Mark], links: Links) -> Markup:
    """Return an entry's name and marks, above its training data and its id."""
    in_label = entry.training in entry.configuration.details
    details = entry.id if in_label else f"{entry.training} · {entry.id}"
    return join(
        entry_link(entry, links),
        " ",
        entry_badges(entry, marks),
        tag("small.clipped", details, title=details),
    )


def interval_text(estimate: Estimate, scale: Scale) -> str:
    if estimate.low is None:
        return "no interval"
    return f"{number(estimate.low, scale)} to {number(estimate.high, scale)}"


def score(entry: Entry, metric: str) -> Markup:
    return score_cell(score_table.score_cell(entry, metric))


def score_cell(cell: score_table.Cell) -> Markup:
    """Return a score above its interval, and with several seeds, their spread."""
    if not cell.text:
        return gap()
    return join(
        tag("span.value", cell.text),
        tag("small", " to ".join(cell.interval)) if cell.interval else None,
        tag("small", f"sd {cell.spread}") if cell.spread else None,
    )


def gap(hint: str = "Not scored") -> Markup:
    """Return the dash that stands in an empty cell."""
    return tag("span.gap", "\N{EM DASH}", title=hint)


def terms(entries: Iterable[Entry], metrics: Iterable[str]) -> Markup:
    """Say what the terms in some metrics' names mean."""
    return glossary(explain(entries, metrics))


def mark_notes(marks: Iterable[Mark]) -> Markup:
    return glossary({mark_badge(mark): mark.explanation for mark in marks if mark.explanation})


def glossary(meanings: Mapping[str, str]) -> Markup:
    listed = [tag("div", tag("dt", term), tag("dd", text)) for term, text in meanings.items()]
    return tag("dl.terms", listed) if listed else Markup()


def searched(entry: Entry) -> str:
    """Return the text in which the search box looks for an entry."""
    submission = entry.submission
    words = [entry.label, entry.id, submission.paper or "", entry.training]
    return " ".join([*words, parameters_text(submission.parameters), *entry.inputs]).lower()


def notes(entries: list[Entry]) -> Markup:
    return join(map(aside, board_notes(entries)))
