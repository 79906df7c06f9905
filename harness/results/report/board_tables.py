"""The tables of one board: its ranking, its published scores, and its scorecard's tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...metrics.scorecard import Table
from ..entries import Entry, published, title
from ..marks import board_marks, entry_marks
from ..ranking import Ranking
from .formatting import board_notes, cost_columns, legend, number
from .glossary import explain
from .score_table import Cell, Column, ScoreTable, chance_row, filled, score_cell

INTERVALS_IN_EVERY_CELL = 5
"""A table with more columns than this has an interval in one column only, to fit a page."""


def ranking_table(ranking: Ranking, *, cost: bool = True) -> ScoreTable:
    """Return the ranked table of the entries that passed a ranking's filters."""
    board, entries = ranking.leader.board, ranking.entries
    costs = list(cost_columns({})) if cost else []
    columns = [
        Column("rank", "rank"),
        Column("submission", "name"),
        *(Column(metric, "score", board=board, metric=metric) for metric in ranking.metrics),
        Column("inputs"),
        *(Column(heading, "cost") for heading in costs),
        *(Column(heading, "detail") for heading in ("seeds", "training", "id")),
    ]

    def row(entry: Entry) -> list[Cell]:
        seeds = str(len(entry.results)) if len(entry.results) > 1 else ""
        texts = [
            ", ".join(entry.inputs),
            *(cost_columns(entry.first.cost).values() if cost else ()),
            *(seeds, entry.training, entry.id),
        ]
        return [
            Cell(ranking.rank_text(entry), bold=entry is ranking.winner),
            Cell(entry.label, ranking.marks(entry), entry),
            *(score_cell(entry, metric) for metric in ranking.metrics),
            *map(Cell, texts),
        ]

    columns, rows = filled(columns, [row(entry) for entry in entries])
    caption = f"Ranking by {ranking.metrics[0]} on {title(board)}."
    if len(entries) < len(ranking.places):
        caption += f" It shows {len(entries):,} of the {len(ranking.places):,} entries."
    return ScoreTable(
        f"{caption} {legend(entries, ranking.metrics)}",
        columns,
        rows,
        board_notes(entries),
        board_marks(board),
        chance_row(columns, rows),
        explain(ranking.places, ranking.metrics),
    )


def scorecard_table(table: Table, ranking: Ranking) -> ScoreTable:
    """Return one table of the scorecard, such as rank-1 by view, for all the entries."""
    board = ranking.leader.board
    wide = len(table.columns) > INTERVALS_IN_EVERY_CELL
    main = "mean" if "mean" in table.columns else table.columns[0]
    rows = [
        [
            Cell(label),
            Cell(entry.label, entry_marks(entry), entry),
            *(
                score_cell(entry, metric, "none" if wide and column != main else "interval")
                for column, metric in zip(table.columns, metrics, strict=True)
            ),
        ]
        for label, metrics in table.rows.items()
        for entry in ranking.entries
    ]
    scored = [Column(heading, "score") for heading in table.columns]
    metrics = [metric for row in table.rows.values() for metric in row]
    return ScoreTable(
        f"{table.title}, on {title(board)}. {legend(ranking.entries, metrics)}",
        [Column(""), Column("submission", "name"), *scored],
        rows,
        board_notes(ranking.entries),
        board_marks(board),
        terms=explain(ranking.places, metrics),
    )


def published_table(entry: Entry) -> ScoreTable | None:
    """Return the literature's scores for an entry's board, if it has any."""
    scores = published(entry.board)
    metrics = list(dict.fromkeys(metric for row in scores for metric in row["metrics"]))
    columns = [Column("model", "name"), *(Column(metric, "score") for metric in metrics)]
    columns += [Column("source"), Column("note")]

    def texts(row: Mapping[str, Any]) -> Sequence[str]:
        values = (number(row["metrics"].get(name), entry.scale(name)) for name in metrics)
        return [row["model"], *values, row["source"], row["note"]]

    caption = "Published elsewhere, not measured here, and not ranked."
    rows = [list(map(Cell, texts(row))) for row in scores]
    return ScoreTable(caption, *filled(columns, rows)) if rows else None
