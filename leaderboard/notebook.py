"""Rankings and comparisons as HTML for a notebook. It has no script, and links to nothing."""

from base64 import b64encode
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from markupsafe import Markup

from ..harness.results.entries import Entry, by_board, load_entries, title
from ..harness.results.marks import board_marks, entry_marks
from ..harness.results.ranking import rank
from ..harness.results.report.board_tables import ranking_table
from ..harness.results.report.charts import Plot, curve_plots
from ..harness.results.report.comparison import EntryComparison
from ..harness.results.report.formats.footnotes import Footnotes
from ..harness.results.report.formatting import board_notes, with_interval
from ..harness.results.report.paper.plots import leaders_figures
from ..harness.results.report.plots import PICTURES, as_svg
from ..harness.results.report.score_table import Cell, Column, ScoreTable, score_cell
from ..harness.results.report.verdict import verdict
from .views.comparison import difference_plots
from .views.markup import join, tag

MOST_ROWS = 30
MOST_PLOTTED_BOARDS = 3
MOST_PLOTS, MOST_PANELS = 2, 3
"""For each board, since every plot is saved in the notebook."""


def results_html(shown: Collection[tuple[str, str]]) -> str | None:
    """Return some entries, each given by its board's id and its own, with their present ranks.

    It is None if there are none, or if one is not on its board, as when it is withdrawn.
    """
    boards = by_board([e for key in {b for b, _ in shown} for e in load_entries(board=key)])
    if not shown or set(shown) - {(e.board.id, e.id) for entries in boards for e in entries}:
        return None
    parts = []
    for entries in boards:
        ranking = rank(entries).only(lambda entry: (entry.board.id, entry.id) in shown)
        first = ranking.entries[:MOST_ROWS]
        found = verdict(ranking) if len(ranking.entries) == len(entries) else None
        ranking = ranking.only(first.__contains__)
        parts += [_table(ranking_table(ranking, cost=False)), tag("p", found.text) if found else ""]
        if len(boards) <= MOST_PLOTTED_BOARDS:
            parts.append(_board_plots(first))
    return _output(parts)


def comparisons_html(comparisons: Sequence[EntryComparison]) -> str:
    """Return each board's verdict, a table of the differences, and plots of them."""
    parts = []
    for found in comparisons:
        parts += [_table(_difference_table(found)), tag("p", tag("strong", found.verdict()))]
        if len(comparisons) <= MOST_PLOTTED_BOARDS:
            subtitle = f"{found.first.label} minus {found.second.label}"
            parts.append(_plots(difference_plots({subtitle: found}), subtitle))
    return _output(parts)


def _board_plots(entries: Sequence[Entry]) -> Markup:
    """Draw one entry's first charts, or the first curve of several entries together."""
    if len(entries) == 1:
        subtitle = f"{entries[0].configuration.short_label(40)} on {title(entries[0].board)}"
        return _plots(list(curve_plots(entries[0]).values()), subtitle)
    figure = next(iter(leaders_figures(entries).values()), None)
    return tag("p", _image(figure.panels[:MOST_PANELS])) if figure else Markup()


def _difference_table(found: EntryComparison) -> ScoreTable:
    sides = found.first, found.second

    def row(metric: str) -> list[Cell]:
        gap = found.differences.get(metric)
        text = with_interval(gap.estimate, found.first.scale(metric)) if gap else ""
        scores = (score_cell(entry, metric) for entry in sides)
        return [Cell(metric), *scores, Cell(text, bold=bool(gap and gap.significant))]

    headings = [Column(e.label, "score", marks=entry_marks(e)) for e in sides]
    return ScoreTable(
        f"On {title(found.first.board)}. Rates are percentages, with 95% intervals. A difference "
        "is paired by subject, and is bold if its interval leaves out zero.",
        [Column("metric"), *headings, Column("difference", "score")],
        [row(metric) for metric in dict.fromkeys(m for entry in sides for m in entry.headline)],
        board_notes(sides),
        board_marks(found.first.board),
    )


def _table(table: ScoreTable) -> Markup:
    footnotes = Footnotes(table)

    def row(element: str, cells: Iterable[Cell]) -> Markup:
        return tag(
            "tr",
            (
                tag(
                    element,
                    tag("strong", cell.text) if cell.bold else cell.text,
                    tag("small", f" {cell.uncertainty()}") if cell.uncertainty() else None,
                    tag("sup", footnotes.letters(cell.marks)) if cell.marks else None,
                    style=f"text-align: {'right' if column.role == 'score' else 'left'}",
                )
                for column, cell in zip(table.columns, cells, strict=True)
            ),
        )

    header = row("th", (Cell(column.title, column.marks) for column in table.columns))
    rows = (row("td", cells) for cells in [*table.rows, *filter(None, [table.chance])])
    notes = (tag("div", tag("small", tag("sup", key), " ", n)) for key, n in footnotes.lines())
    whole = tag("table.dataframe", tag("thead", header), tag("tbody", rows))
    return join(tag("p", table.caption), whole, notes)


def _plots(plots: Sequence[Plot], subtitle: str) -> Markup:
    titled = (replace(plot, subtitle=subtitle) for plot in plots[:MOST_PLOTS])
    return tag("p", (_image([plot]) for plot in titled))


def _image(panels: Sequence[Plot]) -> Markup:
    address = f"data:image/png;base64,{b64encode(PICTURES['png'](as_svg(panels))).decode()}"
    width = 460 if len(panels) == 1 else 920
    return tag("img", src=address, alt=panels[0].title, width=str(width))


def _output(parts: Iterable[str]) -> str:
    # Otherwise Jupyter would typeset a name that has dollar signs as a formula.
    return str(tag("div.tex2jax_ignore.mathjax_ignore", parts))
