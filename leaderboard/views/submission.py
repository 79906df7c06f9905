"""The Submission page: the scores, curves and matrices of one entry, and how to redo it."""

from collections.abc import Iterator, Sequence
from itertools import chain

from markupsafe import Markup

from ...harness.results.db.tables import Board
from ...harness.results.entries import Entry
from ...harness.results.ranking import Ranking
from ...harness.results.report import charts
from ...harness.results.report.formatting import cost_columns, parameters_text, score_text
from ...harness.results.report.glossary import explain
from . import labels
from .blocks import Block, Code, Expander, Links, Plots, View
from .markup import aside, facts, grid, join, link, tag
from .redoing import how_to_redo
from .standings import citation


def scores(entry: Entry, ranking: Ranking, links: Links) -> View:
    yield _heading(entry, ranking, links)
    if curves := list(charts.curve_plots(entry).values()):
        yield tag("h2", "Curves")
        yield Plots(curves)
    if matrices := list(charts.matrix_plots(entry).values()):
        yield tag("h2", "Matrices")
        yield Plots(matrices, across=3 if len(matrices) > 2 else 2)
    if entry.tables:
        reading = aside("Rates are percentages, above their 95% intervals.")
        yield join(tag("h2", "Tables"), reading, _tables(entry))


def _tables(entry: Entry) -> Iterator[Markup]:
    """Yield each table, with the meanings of the terms that no earlier one has."""
    explained: dict[str, str] = {}
    for table in entry.tables:
        rows = [[name, *(labels.score(entry, m) for m in row)] for name, row in table.rows.items()]
        terms = explain([entry], filter(entry.has, chain(*table.rows.values())))
        new = labels.glossary({term: terms[term] for term in terms if term not in explained})
        yield join(tag("h3", table.title), grid(["", *table.columns], rows), new)
        explained |= terms


def _heading(entry: Entry, ranking: Ranking, links: Links) -> Markup:
    place = ranking.rank_text(entry)
    rank = tag("span.value", place), tag("small", f"of {len(ranking.entries):,}")
    tiles = [tag("div", tag("small", "rank"), *rank)]
    tiles += [tag("div", tag("small", m), labels.score(entry, m)) for m in entry.headline]
    rival = next((other for other in ranking.entries if other is not entry), None)
    onward = {"Where it fails": links("failures", board=entry.board.id, submission=entry.id)}
    if rival:
        text = (
            "Compare with the runner-up" if entry is ranking.entries[0] else "Compare with the top"
        )
        onward[text] = links("compare", board=entry.board.id, entries=[rival.id, entry.id])
    return join(
        tag("h1", entry.label, " ", labels.entry_badges(entry, ranking.marks(entry))),
        labels.board_line(entry.board, links),
        labels.board_notices(entry.board),
        tag("div.tiles", tiles),
        labels.terms([entry], entry.headline),
        tag("p.links", (link(text, address) for text, address in onward.items() if address)),
        labels.mark_notes(ranking.marks(entry)),
        labels.notes([entry]),
    )


def provenance(
    entry: Entry,
    boards: Sequence[tuple[Board, str]],
    links: Links,
    mlflow: Markup | None = None,
    *,
    published: bool = False,
) -> View:
    """Say what was run. `boards` are all that the submission is on, with its id on each."""
    result, submission = entry.first, entry.submission
    others = [
        labels.board_line(board, links, "submission", submission=key)
        for board, key in boards
        if board.id != entry.board.id
    ]
    known = {
        "id": entry.id,
        "team": submission.team or "",
        "source": "private, at the team's choice" if submission.private_source else "",
        "paper": submission.paper or "",
        "settings": parameters_text(submission.parameters),
        "inputs": ", ".join(entry.inputs),
        "distances": "its own" if entry.own_distances else "",
        "training": entry.training,
        "seeds": ", ".join(f"seed {each.seed}" for each in entry.results),
        "tries on this board": str(entry.tries),
        **cost_columns(result.cost),
        "precision": str(result.cost.get("precision", "")),
        "scored": f"{result.created:%Y-%m-%d %H:%M} UTC",
        "versions": ", ".join(f"{name} {version}" for name, version in result.versions.items()),
        "MLflow": mlflow or "",
        "also on": join(others),
    }
    yield join(tag("h2", "What was run"), facts(known))
    if not submission.private_source:
        yield from how_to_redo(entry, published=published)
    sources: list[Block] = []
    for name, text in submission.sources.items():
        sources += [tag("h3", name), Code(text, "python")]
    if sources:
        yield Expander("Source", sources)
    if submission.files:
        yield Expander("Files and their hashes", [facts(submission.files)])
    metric = entry.headline[0]
    cited = citation(entry.board, {result.versions.get("gaitbench", "")})
    text = f"{entry.label}, entry {entry.id}: {metric} {score_text(entry, metric)}. {cited}."
    yield Expander("Cite this result", [Code(text)])
