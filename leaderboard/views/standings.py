"""A board's page: who leads, whether the lead is significant, and the ranked table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from markupsafe import Markup

from ...harness.plurals import counted
from ...harness.results.db.tables import Board
from ...harness.results.entries import Entry, title
from ...harness.results.marks import mark_labels
from ...harness.results.ranking import Ranking
from ...harness.results.report.board_tables import published_table, ranking_table
from ...harness.results.report.formats import FORMATS
from ...harness.results.report.formatting import file_name
from ...harness.results.report.score_table import Cell, Column, ScoreTable
from ...harness.results.report.verdict import verdict
from ...harness.results.training import DECLARED, FITTED, UNDECLARED, UNTRAINED
from . import labels
from .blocks import Code, Download, Downloads, Expander, Links, View
from .markup import aside, badge, join, link, table, tag

TRAININGS = {
    FITTED: "Fitted here",
    DECLARED: "Trained elsewhere",
    UNTRAINED: "No training",
    UNDECLARED: "Undeclared",
}

LONGEST_PART = 50
_IN_TOOLTIP = ("embedding", "hardware")
_READING = (
    "Rates are percentages, above their 95% intervals. A rank is the position by score, and "
    "filters never change it."
)


@dataclass(frozen=True)
class Filters:
    """The filters of a ranked table. An empty one matches every entry."""

    search: str = ""
    reads: str = ""
    training: str = ""
    preset: str = ""

    def __call__(self, entry: Entry) -> bool:
        return (
            (not self.reads or self.reads in entry.inputs)
            and (not self.preset or self.preset == entry.preset)
            and (not self.training or self.training in entry.training_kinds)
            and all(word in labels.searched(entry) for word in self.search.lower().split())
        )


def introduction(ranking: Ranking, links: Links) -> View:
    board = ranking.entries[0].board
    more = link("Counts and leak audit", links("protocols", board=board.id))
    yield join(
        tag("h1", board.protocol, " ", labels.board_badges(board)),
        tag("p.lede", board.description, " ", more),
        labels.board_notices(board),
        _verdict(ranking, links),
    )


def _verdict(ranking: Ranking, links: Links) -> Markup:
    if (found := verdict(ranking)) is None:
        return Markup()
    pair = [found.rival.id, ranking.leader.id]
    address = links("compare", board=found.rival.board.id, entries=pair, by=ranking.metrics[0])
    compare = link("Compare them", address) if address else None
    return tag("p.verdict", tag("strong", found.summary), " ", found.reasons, " ", compare)


def ranked_table(shown: Ranking, links: Links, span: slice = slice(None)) -> View:
    """Show a span of the entries that passed the filters."""
    if not shown.entries:
        yield aside("No entry fits these filters.")
        return
    scores = ranking_table(replace(shown, entries=shown.entries[span]))
    header = [_heading(column, shown, links) for column in scores.columns if _has_cell(column)]
    rows = [_row(scores, row, shown.metrics[0], links) for row in scores.rows]
    chance = [
        tag(f"td.{column.role}", cell.text)
        for column, cell in zip(scores.columns, scores.chance or [], strict=False)
        if _has_cell(column)
    ]
    yield join(
        table(header, rows, "board", footer=chance),
        labels.glossary(scores.terms),
        aside(_READING, _timed_on(shown.entries[span])),
        labels.mark_notes(scores.footnotes()),
        map(aside, scores.notes),
    )


def _has_cell(column: Column) -> bool:
    """Tell whether a column stands by itself here. The others go under a name or in a tooltip."""
    return column.role != "detail" and column.heading not in _IN_TOOLTIP


def _heading(column: Column, ranking: Ranking, links: Links) -> Markup:
    if column.metric == ranking.metrics[0]:
        return tag("th.chosen", column.heading, " ↓" if ranking.scale.higher_is_better else " ↑")
    if column.board:
        address = links("boards", board=column.board.id, by=column.metric)
        return tag("th", link(column.heading, address), title="Rank by this")
    kind = {"text": "text.apart", "cost": "wraps"}.get(column.role, column.role)
    return tag(f"th.{kind}", column.heading)


def _row(scores: ScoreTable, row: Sequence[Cell], by: str, links: Links) -> Markup:
    cells = list(zip(scores.columns, row, strict=True))
    entry = next(filter(None, (cell.entry for cell in row)))
    hint = "; ".join(
        f"{c.heading}: {x.text}" for c, x in cells if c.heading in _IN_TOOLTIP and x.text
    )

    def drawn(column: Column, cell: Cell) -> Markup:
        if column.role == "rank":
            return tag("td.rank", tag("span.first" if cell.bold else "span", cell.text))
        if column.role == "name":
            return tag("td.name", labels.entry_name(entry, cell.marks, links))
        if column.metric == by:
            stacked = tag("div", labels.score_cell(cell))
            return tag("td.chosen", tag("div.beside", _bar(entry, by), stacked))
        if column.role == "score":
            return tag("td", labels.score_cell(cell))
        if column.role == "cost":
            return tag("td", cell.text or labels.gap("None"), title=hint or None)
        return tag("td.text.apart.wraps", cell.text)

    return tag(
        "tr",
        (drawn(column, cell) for column, cell in cells if _has_cell(column)),
        data_search=labels.searched(entry),
        data_inputs=" ".join(entry.inputs),
    )


def _timed_on(entries: Sequence[Entry]) -> str:
    machines = sorted({entry.hardware for entry in entries} - {""})
    if len(machines) > 1:
        return f" Times come from {len(machines)} kinds of hardware: point at one to see which."
    return "".join(f" Times are on {name}." for name in machines)


def _bar(entry: Entry, metric: str) -> Markup:
    """Draw a rate on a track from 0 to 100%, with its interval."""
    if not entry.scale(metric).is_fraction:
        return Markup()
    estimate = entry.estimate(metric)
    value, low, high = (
        100 * min(max(estimate.value if end is None else end, 0), 1)
        for end in vars(estimate).values()
    )
    reach = tag("span.reach", style=f"left:{low:.1f}%;width:{high - low:.1f}%")
    return tag("span.track", reach, tag("span.dot", style=f"left:{value:.1f}%"), aria_hidden="true")


def downloads(shown: Ranking) -> View:
    if not shown.entries:
        return
    board = shown.entries[0].board
    # Each part is cut by itself, so that a long name loses no mark.
    parts = [board.protocol, *mark_labels(board), board.id[:6], shown.metrics[0]]
    stem = "-".join(file_name(part)[:LONGEST_PART] for part in parts)

    def content(suffix: str) -> str:
        return FORMATS[suffix](ranking_table(shown))

    files = [
        Download(n, f"{stem}.{s}", partial(content, s)) for s, n in labels.FORMAT_NAMES.items()
    ]
    yield Downloads(files)


def appendix(ranking: Ranking) -> View:
    """Show the literature's scores, and how to cite the board."""
    board = ranking.entries[0].board
    if scores := published_table(ranking.leader):
        yield _published(scores)
    versions = {entry.first.versions.get("gaitbench", "") for entry in ranking.entries}
    size = counted(len(ranking.entries), "entry", "entries")
    newest = max(result.created for entry in ranking.entries for result in entry.results)
    text = f"{citation(board, versions)}, with {size} as of {newest:%Y-%m-%d}."
    advice = aside(
        "Scores can be compared only within one board: one protocol on one set of walks."
    )
    yield Expander("Cite this board", [Code(text), advice])


def citation(board: Board, versions: set[str]) -> str:
    tool = " ".join(["gaitbench", ", ".join(sorted(versions - {""}))]).strip()
    version = board.definition.get("version", 1)
    return f"{tool}: {title(board)}, protocol version {version}, board {board.id}"


def _published(scores: ScoreTable) -> Markup:
    def cell(name: str, column: Column, text: str) -> Markup:
        kinds = {"model": ".name", "source": ".text.prose.apart", "note": ".text.prose"}
        return tag(name + kinds.get(column.heading, ""), text or labels.gap("Not published"))

    header = [cell("th", column, column.heading) for column in scores.columns]
    lines = (
        tag("tr", (cell("td", c, each.text) for c, each in zip(scores.columns, row, strict=True)))
        for row in scores.rows
    )
    return tag(
        "section.published",
        tag("h2", "In the literature ", badge("published", "published")),
        aside("These are scores as their sources print them: not measured here, and not ranked."),
        table(header, lines),
    )
