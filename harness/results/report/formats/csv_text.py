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
    texts = {c.heading or "row": cell.text for c, cell in cells if c.role not in ("name", "score")}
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


def wide_csv(table: ScoreTable) -> str:
    """Return a line for each row, as `wide_records` gives them."""
    return as_csv(wide_records(table))


def wide_records(table: ScoreTable) -> list[dict[str, object]]:
    """Return a record for each row. A score's interval and spread follow it, if they are shown.

    A column's marks are in its heading. The others are under `marks`.
    """
    keys = [f"{c.title} ({mark_list(c.marks)})" if c.marks else c.title for c in table.columns]
    records: list[dict[str, object]] = [{} for _ in table.rows]
    for place, (key, column) in enumerate(zip(keys, table.columns, strict=True)):
        cells = [row[place] for row in table.rows]
        parts = {"value": key}
        if any(cell.interval for cell in cells):
            parts |= {"low": f"{key} low", "high": f"{key} high"}
        if any(cell.spread for cell in cells):
            parts["spread"] = f"{key} spread"
        for record, cell in zip(records, cells, strict=True):
            fields: dict[str, object] = {} if column.role == "score" else {"value": cell.text}
            if cell.entry and cell.metric:
                fields = _score_fields(cell.entry, cell.metric)
            record |= {heading: fields.get(part) for part, heading in parts.items()}
    for record, row in zip(records, table.rows, strict=True):
        marks = (
            mark_list(cell.marks) + (f" ({column.title})" if column.role == "score" else "")
            for column, cell in zip(table.columns, row, strict=True)
            if cell.marks
        )
        entries = dict.fromkeys(cell.entry for cell in row if cell.entry and cell.metric)
        notes = (f"{entry.board.protocol}: {note}" for entry in entries for note in entry.notes)
        record |= {"marks": "; ".join(marks), "notes": " ".join(notes)}
    if table.chance:
        levels = (
            column.board.chance.get(column.metric) if column.board else cell.text
            for column, cell in zip(table.columns, table.chance, strict=True)
        )
        records.append(dict(zip(keys, levels, strict=True)))
    return records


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
