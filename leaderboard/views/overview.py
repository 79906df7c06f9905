"""The Overview page: the table of `gaitbench table`, with models as rows and boards as columns."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby

from markupsafe import Markup

from ...harness.results.report.formats import PAPER_FORMATS
from ...harness.results.report.formats.latex import latex
from ...harness.results.report.formatting import parameters_text
from ...harness.results.report.overview import OverviewRow
from ...harness.results.report.score_table import Cell, Column, ScoreTable, Uncertainty
from . import labels
from .blocks import Download, Downloads, Links, View
from .markup import aside, join, link, table, tag

HEADING = join(
    tag("h1", "Overview"),
    tag(
        "p.lede",
        "Each model's score on each board, ready for a paper. Compare down a column, not along a "
        "row.",
    ),
)
COLUMNS = {"": "Main metric", "conditions": "Each condition"}
UNCERTAINTIES: dict[Uncertainty, str] = {
    "interval": "95% interval",
    "spread": "Spread over seeds",
    "none": "Nothing",
}


def fits(model: OverviewRow, search: str) -> bool:
    ids = " ".join(model.ids.values())
    text = f"{model.configuration.label} {ids} {parameters_text(model.parameters)}".lower()
    return all(word in text for word in search.lower().split())


def downloads(whole: Callable[[], ScoreTable]) -> View:
    """Offer a table in each format. It is made only when it is asked for."""

    def content(suffix: str) -> str:
        return latex(whole(), "table") if suffix == "tex" else PAPER_FORMATS[suffix](whole())

    formats = labels.FORMAT_NAMES.items()
    yield Downloads([Download(name, f"table.{s}", partial(content, s)) for s, name in formats])


def paper_table(scores: ScoreTable, links: Links) -> View:
    groups = [list(own) for _, own in groupby(scores.columns, lambda column: column.group)]
    rows = [
        tag(
            "tr",
            (_cell(*pair, links) for pair in zip(scores.columns, row, strict=True)),
            data_search=labels.searched(row[0].entry) if row[0].entry else None,
        )
        for row in scores.rows
    ]
    chance = zip(scores.columns, scores.chance or [], strict=False)
    yield join(
        table(
            [tag(f"th.{column.role}", column.heading) for column in scores.columns],
            rows,
            "overview",
            footer=[_cell(*pair, links) for pair in chance],
            above=[_group(columns, links) for columns in groups],
        ),
        labels.glossary(scores.terms),
        aside(
            "Rates are percentages. Below a score is its 95% interval, or its standard deviation "
            "(sd) over seeds. A dash means not scored. The best score in a column is bold, and "
            "its board says whether that lead is significant."
        ),
        labels.mark_notes(scores.footnotes()),
        map(aside, scores.notes),
    )


def _group(columns: Sequence[Column], links: Links) -> Markup:
    """Return the upper heading of one board's columns."""
    if (board := columns[0].board) is None:
        return tag("td.name")
    title = link(columns[0].group, links("boards", board=board.id))
    marks = tag("div", map(labels.mark_badge, columns[0].marks))
    return tag("th.group", title, marks, colspan=str(len(columns)))


def _cell(column: Column, cell: Cell, links: Links) -> Markup:
    if cell.entry is None:
        return tag(f"td.{column.role}", cell.text)
    address = links("submission", board=cell.entry.board.id, submission=cell.entry.id)
    marks = join(map(labels.mark_badge, cell.marks))
    if column.role == "name":
        return tag("td.name", labels.name_link(cell.text, cell.entry, address), " ", marks)
    score = labels.score_cell(cell)
    linked = tag("a", score, href=address) if address else score
    return tag("td.score.best" if cell.bold else "td.score", linked, marks)
