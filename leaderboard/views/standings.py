"""A board's page: who leads, whether the lead is significant, and the ranked table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from markupsafe import Markup

from ...harness.plurals import counted
from ...harness.results.db.tables import Board
from ...harness.results.entries import Entry, title
from ...harness.results.marks import mark_labels
from ...harness.results.ranking import Ranking, published_rows
from ...harness.results.report.comparison import compare_entries
from ...harness.results.report.export import FORMATS, ranking_table
from ...harness.results.report.formatting import (
    cost_columns,
    file_name,
    number,
    parameters_text,
    unique_names,
)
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

_COSTS = ("parameters", "FLOPs a walk", "time a walk", "time a frame", "training time")
_FORMAT_NAMES = {"csv": "CSV", "md": "Markdown", "tex": "LaTeX"}
_READING = (
    "Rates are percentages, above their 95% intervals. A rank is one plus the number of entries "
    "that are significantly better, so those marked = are tied. Filters never change ranks."
)
_UNEVEN = " A less certain score can have a better rank than a higher one."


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
            and all(word in searched(entry) for word in self.search.lower().split())
        )


def searched(entry: Entry) -> str:
    """Return the text in which the search box looks for an entry."""
    submission = entry.submission
    words = [submission.name, entry.id, submission.paper or "", entry.first.training]
    return " ".join([*words, parameters_text(submission.parameters), *entry.inputs]).lower()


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
    if len(ranking.entries) < 2:
        return Markup()
    (first, second), metric = ranking.entries[:2], ranking.metrics[0]
    names = unique_names([first, second])
    sharing = ranking.ranks.count(1)
    verdict = f"{sharing:,} entries are tied for first." if sharing > 1 else "The lead is real."
    margin = abs(first.estimate(metric).value - second.estimate(metric).value)
    scale = ranking.scale
    text = f" On {metric}, {names[first]} is ahead of {names[second]} by {number(margin, scale)}"
    text += " points" if scale.is_fraction else f" {scale.unit}"
    sides = (first, second) if scale.higher_is_better else (second, first)
    found = compare_entries(*sides, [metric]).differences.get(metric)
    if found and found.p is not None:
        text += f" ({labels.interval_text(found.estimate, scale)}, paired by subject)"
    elif first.estimate(metric).low is None:
        verdict = "There is too little data to tell them apart."
    once = any(FITTED in e.training_kinds and len(e.results) == 1 for e in (first, second))
    if sharing == 1 and once:
        text += ". With one seed, that is about these weights, not the method"
    address = links("compare", board=first.board.id, entries=[second.id, first.id])
    compare = link("Compare them", address) if address else None
    return tag("p.verdict", tag("strong", verdict), text, ". ", compare)


def ranked_table(shown: Ranking, links: Links, span: slice = slice(None)) -> View:
    """Show a span of the entries that passed the filters."""
    if not shown.entries:
        yield aside("No entry fits these filters.")
        return
    entries, ranks = shown.entries[span], shown.ranks[span]
    costs = [cost_columns(entry.first.cost) for entry in entries]
    columns = [name for name in _COSTS if any(cost[name] for cost in costs)]
    first, *others = shown.metrics
    ranked_by = partial(links, "boards", board=entries[0].board.id)
    header = [
        tag("th.rank", "rank"),
        tag("th.name", "submission"),
        tag("th.chosen", first, " ↓" if shown.scale.higher_is_better else " ↑"),
        *(tag("th", link(m, ranked_by(by=m)), title="Rank by this") for m in others),
        tag("th.text.apart", "inputs"),
        *(tag("th.wraps", name) for name in columns),
    ]
    rows = (
        tag(
            "tr",
            tag("td.rank", tag("span.first" if place == 1 else "span", shown.rank_text(place))),
            tag("td.name", labels.entry_name(entry, links)),
            tag("td.chosen", tag("div.beside", _bar(entry, first), _stacked(entry, first))),
            (tag("td", labels.score(entry, metric)) for metric in others),
            tag("td.text.apart.wraps", ", ".join(entry.inputs)),
            (
                tag("td", cost[name] or labels.gap("None"), title=cost["hardware"])
                for name in columns
            ),
            data_search=searched(entry),
            data_inputs=" ".join(entry.inputs),
        )
        for entry, place, cost in zip(entries, ranks, costs, strict=True)
    )
    yield join(
        table(header, rows, "board"),
        aside(_READING, _UNEVEN if ranks != sorted(ranks) else None, _timed_on(costs)),
        labels.notes(entries),
    )


def _stacked(entry: Entry, metric: str) -> Markup:
    return tag("div", labels.score(entry, metric))


def _timed_on(costs: Sequence[dict[str, str]]) -> str:
    machines = sorted({cost["hardware"] for cost in costs} - {""})
    if len(machines) > 1:
        return f" Times come from {len(machines)} kinds of hardware: point at one to see which."
    return "".join(f" Times are on {machine}." for machine in machines)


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
    stem = file_name(
        " ".join([board.protocol, *mark_labels(board), board.id[:6], shown.metrics[0]])
    )

    def content(suffix: str) -> str:
        return FORMATS[suffix](ranking_table(shown))

    files = [Download(n, f"{stem}.{s}", partial(content, s)) for s, n in _FORMAT_NAMES.items()]
    yield Downloads(files)


def appendix(ranking: Ranking) -> View:
    """Show the literature's scores, and how to cite the board."""
    board = ranking.entries[0].board
    if rows := published_rows(ranking.entries[0]):
        yield _published(rows)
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


def _published(rows: list[dict[str, str]]) -> Markup:
    def cell(name: str, column: str, text: str) -> Markup:
        kind = {"model": ".name", "source": ".text.prose.apart", "note": ".text.prose"}.get(
            column, ""
        )
        return tag(name + kind, text or labels.gap("Not published"))

    header = [cell("th", column, column) for column in rows[0]]
    lines = (tag("tr", (cell("td", *pair) for pair in row.items())) for row in rows)
    return tag(
        "section.published",
        tag("h2", "In the literature ", badge("published", "published")),
        aside("These are scores as their sources print them: not measured here, and not ranked."),
        table(header, lines),
    )
