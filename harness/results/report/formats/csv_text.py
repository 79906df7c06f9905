"""Tables as CSV. Scores are not rounded, and rates are fractions."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence

from ...entries import Entry, title
from ..documents import scale_fields
from ..score_table import Cell, ScoreTable, mark_list


def as_csv(rows: Sequence[Mapping[str, object]]) -> str:
    """Return rows as CSV in which no text is a formula for a spreadsheet."""

    def escaped(value: object) -> object:
        # A spreadsheet would run text that starts like a formula.
        formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if formula else value

    file, keys = io.StringIO(), list(dict.fromkeys(key for row in rows for key in row))
    writer = csv.writer(file)
    writer.writerow(map(escaped, keys))
    writer.writerows([escaped(row.get(key)) for key in keys] for row in rows)
    return file.getvalue()


def long_csv(table: ScoreTable) -> str:
    """Return a line for each score, with the other cells of its row and all its marks."""
    return as_csv([record for row in table.rows for record in _records(table, row)])


def _records(table: ScoreTable, row: Sequence[Cell]) -> Iterator[dict[str, object]]:
    cells = list(zip(table.columns, row, strict=True))
    name = next(cell for column, cell in cells if column.role == "name")
    texts = {c.heading: cell.text for c, cell in cells if c.role not in ("name", "score")}
    if "rank" in texts:
        texts["rank"] = texts["rank"].removesuffix("=")
    for column, cell in cells:
        if column.role == "score" and cell.entry:
            yield {
                "submission": cell.entry.submission.name,
                "label": name.text,
                **texts,
                **({} if column.metric else {"column": column.heading}),
                **_score_fields(cell.entry, cell.metric),
                "marks": mark_list([*name.marks, *cell.marks, *column.marks, *table.marks]),
            }


def _score_fields(entry: Entry, metric: str) -> dict[str, object]:
    return {
        "metric": metric,
        **vars(entry.estimate(metric)),
        "spread": entry.spread(metric),
        "chance": entry.board.chance.get(metric),
        "seeds": len(entry.results),
        "preset": entry.preset,
        "inputs": ", ".join(entry.inputs),
        "own_distances": entry.own_distances,
        "tries": entry.tries,
        "protocol": title(entry.board),
        "id": entry.id,
        **scale_fields(entry, metric),
        "notes": " ".join(entry.notes),
    }
