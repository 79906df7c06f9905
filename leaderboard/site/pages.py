"""The static site's pages. Failures and Runs are private, so it has neither."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, product
from typing import Any

from markupsafe import Markup

from ...harness.results.db.tables import Board
from ...harness.results.entries import Entry, by_board, by_submission, title
from ...harness.results.ranking import Ranking, rank
from ...harness.results.report.formatting import file_name
from ...harness.results.report.paper.table import TableOptions, paper_table
from ...harness.results.report.publishing import public_entry, public_row
from ...harness.results.report.score_table import Uncertainty
from ...harness.results.report.verdict import verdict
from ..views import comparison, frontier, labels, overview, protocols, standings, submission
from ..views.blocks import Block, View
from ..views.markup import join, link, tag
from ..views.model_plots import ablations_of, curves_of, together

Page = tuple[str, str, Iterable[Block]]
"""Its file, its title and what it shows."""


class Site:
    """The site's pages and their addresses. Calling it returns an address, as `Links` describes.

    Each board has a page for each headline metric, and compares its top entry with the rest.
    """

    def __init__(self, entries: Sequence[Entry]) -> None:
        boards = {own[0].board.id: public_row(own[0].board) for own in by_board(entries)}
        self._entries = entries = [public_entry(one, boards[one.board.id]) for one in entries]
        self._rankings = {own[0].board.id: rank(own) for own in by_board(entries)}
        self._boards = [ranking.entries[0].board for ranking in self._rankings.values()]
        self._metrics = {
            board: [m for m in ranking.metrics if all(e.has(m) for e in ranking.entries)]
            for board, ranking in self._rankings.items()
        }

    def __call__(self, page: str, **chosen: str | list[str]) -> str | None:
        """Return the address of a view."""
        board = str(chosen.get("board"))
        if page == "protocols":
            return f"protocols.html#board-{board}"
        metrics = self._metrics.get(board, [])
        if not metrics or (by := str(chosen.get("by", metrics[0]))) not in metrics:
            return None
        ending = "" if by == metrics[0] else f" by {metrics.index(by)}"
        if page == "boards" or (page == "compare" and ending):
            return file_name(f"{page.removesuffix('s')} {board}{ending}") + ".html"
        if page == "submission":
            return f"{file_name(f'''entry {board} {chosen['submission']}''')}.html"
        if page == "compare":
            others = set(chosen["entries"]) - {self._rankings[board].entries[0].id}
            return (
                f"{file_name(f'compare {board} {min(others)}')}.html" if len(others) == 1 else None
            )
        return None

    def navigation(self) -> Markup:
        boards = (labels.board_line(board, self) for board in self._boards)
        return join(
            link("Overview", "index.html"),
            link("Protocols", "protocols.html"),
            tag("button", "Boards ▾", popovertarget="boards"),
            tag("div", boards, id="boards", popover=""),
        )

    def pages(self) -> Iterator[Page]:
        for form in product(overview.COLUMNS, overview.UNCERTAINTIES):
            yield _overview_file(*form), "Overview", self._overview(*form)
        yield "protocols.html", "Protocols", protocols.protocols(self._boards, self)
        also_on: dict[Entry, tuple[tuple[Board, str], ...]] = {}
        for group in by_submission(self._entries):
            group.sort(key=lambda entry: entry.board.protocol)
            also_on |= dict.fromkeys(group, tuple((entry.board, entry.id) for entry in group))
        for key, ranking in self._rankings.items():
            top = ranking.entries[0]
            for by in self._metrics[key]:
                yield from self._ranked_by(rank(ranking.entries, by))
            for entry in ranking.entries:
                name = f"{entry.label} on {title(top.board)}"
                own = also_on[entry]
                view = chain(
                    submission.scores(entry, ranking, self),
                    submission.provenance(entry, own, self, published=True),
                )
                yield str(self("submission", board=key, submission=entry.id)), name, view
                if entry is not top:
                    address = str(self("compare", board=key, entries=[entry.id]))
                    yield address, f"Compare {name}", comparison.comparison([top, entry], self)

    def _ranked_by(self, ranking: Ranking) -> Iterator[Page]:
        """Yield a board's page, and for a further metric, the comparison in its verdict."""
        board, by = ranking.leader.board, ranking.metrics[0]
        is_main = by == self._metrics[board.id][0]
        view = self._board(ranking, plots=is_main)
        yield str(self("boards", board=board.id, by=by)), title(board), view
        if not is_main and (found := verdict(ranking)):
            view = comparison.comparison([found.rival, ranking.leader], self, by)
            yield str(self("compare", board=board.id, by=by)), f"Compare on {title(board)}", view

    def _overview(self, columns: str, below: Uncertainty) -> View:
        yield overview.HEADING
        if not self._boards:
            yield tag("p", "There are no results.")
            return
        options = TableOptions(conditions=bool(columns), uncertainty=below)
        scores = paper_table(self._entries, self._boards, options)
        yield join(
            _choice("Columns", overview.COLUMNS, columns, lambda c: _overview_file(c, below)),
            _choice(
                "Below a score", overview.UNCERTAINTIES, below, partial(_overview_file, columns)
            ),
            _filters([]),
        )
        yield from overview.downloads(lambda: scores)
        yield from overview.paper_table(scores, self)

    def _board(self, ranking: Ranking, *, plots: bool) -> View:
        yield from standings.introduction(ranking, self)
        yield _filters(sorted({name for entry in ranking.entries for name in entry.inputs}))
        yield from standings.downloads(ranking)
        yield from standings.ranked_table(ranking, self)
        yield from standings.appendix(ranking)
        if not plots:
            return
        entries = ranking.entries
        if len(entries) > 1:
            for name, heading in (curves_of(entries) | ablations_of(entries)).items():
                yield tag("h2", heading)
                yield from together(name, entries)
        if known := list(frontier.costs_of(entries, least=2)):
            yield tag("h2", "Score against cost")
            for cost in known:
                yield from frontier.against_cost(ranking, cost)


def _overview_file(columns: str, below: str) -> str:
    return "-".join(filter(None, ["index", columns, below.replace("interval", "")])) + ".html"


def _choice(
    label: str, options: Mapping[Any, str], chosen: str, address: Callable[[str], str]
) -> Markup:
    """Return a row of links to the other forms of a page."""
    links = (
        tag("a", text, href=address(key), aria_current="page" if key == chosen else None)
        for key, text in options.items()
    )
    return tag("p.choice", tag("span", label), links)


def _filters(inputs: list[str]) -> Markup:
    search = tag("input", data_filter="search", placeholder="Search", aria_label="Search")
    options = tag("option", "Any input", value=""), *(tag("option", name) for name in inputs)
    reads = tag("select", options, data_filter="input", aria_label="Input") if inputs else None
    return tag("div.row", search, reads)
