"""Exporting boards as tables for a paper, in LaTeX, Markdown and CSV, with their plots."""

import csv
import io
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...errors import GaitbenchError
from ...files.ownership import OwnedFolder
from ...metrics.scorecard import Table
from ..db.tables import Board
from ..entries import Entry, by_board, title
from ..marks import mark_labels
from ..ranking import Ranking, filled_columns, rank
from .documents import scale_fields
from .export_folder import FolderUpdate
from .formatting import (
    board_notes,
    cost_columns,
    file_name,
    legend,
    number,
    unique_names,
    with_interval,
)

INTERVALS_IN_EVERY_CELL = 5
"""A table with more columns than this has an interval in one column only, to fit a page."""
PARALLEL_ENTRIES = 5  # Fewer are plotted in the time that processes take to start.

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}"},  # After \\ these would be read as its arguments.
}


@dataclass(frozen=True)
class ExportTable:
    """One exported table. `rows` are text for people, and `records` are unrounded, for CSV."""

    name: str
    caption: str
    rows: list[dict[str, str]]
    records: list[dict[str, object]]


def export(entries: Sequence[Entry], folder: Path, withdrawn: Sequence[Entry] = ()) -> list[Path]:
    """Write a folder for each board. It holds no frames and no embeddings.

    What an earlier export wrote for these boards, or for those of `withdrawn`, is replaced.
    """
    from ...process_pool import ProcessPool

    with tempfile.TemporaryDirectory() as name:
        draft, plotted = Path(name), []
        for own in by_board(entries):
            board = own[0].board
            title_part = file_name(" ".join([board.protocol, *mark_labels(board)]))
            place = draft / f"{title_part}-{board.id[:6]}"
            place.mkdir()
            for exported in export_tables(own):
                for suffix, write in FORMATS.items():
                    path = place / f"{file_name(exported.name)}.{suffix}"
                    path.write_text(write(exported), encoding="utf-8", newline="")
            plotted += [(e, place / f"{file_name(e.submission.name)}-{e.id}") for e in own]
        with ProcessPool() as pool:
            list(pool.map(_plot, plotted, parallel=len(plotted) >= PARALLEL_ENTRIES))
        boards = {entry.board.id: entry.board for entry in (*entries, *withdrawn)}
        earlier = [path for board in boards.values() for path in _board_folders(folder, board)]
        places = sorted({path.name for path in (*draft.iterdir(), *earlier)})
        updates = [FolderUpdate(folder / place, draft / place) for place in places]
        return [path for update in updates for path in update.apply()]


def _board_folders(folder: Path, board: Board) -> list[Path]:
    """Return where a board was exported before, under whichever marks it had then."""
    places = list(folder.glob(f"{file_name(board.protocol)}*-{board.id[:6]}/"))
    for place in places:
        if (place / "ranking.csv").exists() and not OwnedFolder(place).files():
            raise GaitbenchError(
                f"{place} holds tables that gaitbench has no record of, perhaps from version 0.1. "
                "Nothing was written. Move or delete that folder, and export again."
            )
    return places


def _plot(job: tuple[Entry, Path]) -> list[Path]:
    from .plots import write_plots

    return write_plots(*job, ("png", "pdf"))


def export_tables(entries: Sequence[Entry]) -> Iterator[ExportTable]:
    """Yield a board's ranking, its costs, and each of its scorecard's tables."""
    ranking = rank(entries)
    yield ranking_table(ranking)
    names = unique_names(ranking.entries)
    costs = [{"submission": name, **cost_columns(e.first.cost)} for e, name in names.items()]
    exact: list[dict[str, object]] = [
        {"submission": entry.submission.name, "id": entry.id, **entry.first.cost}
        for entry in ranking.entries
    ]
    yield ExportTable("cost", f"Cost on {title(entries[0].board)}.", filled_columns(costs), exact)
    tables = {table.title: table for entry in ranking.entries[::-1] for table in entry.tables}
    for table in tables.values():
        metrics = [metric for row in table.rows.values() for metric in row]
        yield _scores_table(table, names, _caption(entries, metrics))


def ranking_table(ranking: Ranking) -> ExportTable:
    """Return a ranking with the columns that a paper needs."""
    records = [
        record
        for entry, place in zip(ranking.entries, ranking.ranks, strict=True)
        for metric in ranking.metrics
        if (record := _record(entry, metric, {"rank": place}))
    ]
    # A column is left out if every row has its usual value.
    usual = {"inputs": "silhouettes", "tries": "1"}
    rows = ranking.rows(cost=False)
    dropped = {"preset", "settings", "id"}
    dropped |= {column for column, text in usual.items() if all(r[column] == text for r in rows)}
    rows = [
        {column: text for column, text in row.items() if column not in dropped} | {"submission": n}
        for row, n in zip(rows, unique_names(ranking.entries).values(), strict=True)
    ]
    return ExportTable(
        "ranking", f"Ranking on {_caption(ranking.entries, ranking.metrics)}", rows, records
    )


def _caption(entries: Sequence[Entry], metrics: Sequence[str]) -> str:
    caption = f"{title(entries[0].board)}. {legend(entries, metrics)}"
    return " ".join([caption, *board_notes(entries)])


def _scores_table(table: Table, names: dict[Entry, str], caption: str) -> ExportTable:
    wide = len(table.columns) > INTERVALS_IN_EVERY_CELL
    chosen = "mean" if "mean" in table.columns else table.columns[0]
    rows, records = [], []
    for label, metrics in table.rows.items():
        for entry, name in names.items():
            row = {"": label, "submission": name, **dict.fromkeys(table.columns, "")}
            for column, metric in zip(table.columns, metrics, strict=True):
                if record := _record(entry, metric, {"row": label, "column": column}):
                    records.append(record)
                    estimate, scale = entry.estimate(metric), entry.scale(metric)
                    bare = wide and column != chosen
                    row[column] = (
                        number(estimate.value, scale) if bare else with_interval(estimate, scale)
                    )
            rows.append(row)
    return ExportTable(table.title, f"{table.title}, on {caption}", rows, records)


def _record(entry: Entry, metric: str, place: dict[str, object]) -> dict[str, object]:
    if not entry.has(metric):
        return {}
    return {
        "submission": entry.submission.name,
        **place,
        "metric": metric,
        **vars(entry.estimate(metric)),
        "spread": entry.spread(metric),
        "seeds": len(entry.results),
        "preset": entry.preset,
        "inputs": ", ".join(entry.inputs),
        "own_distances": entry.own_distances,
        "tries": entry.tries,
        "protocol": title(entry.board),
        "id": entry.id,
        **scale_fields(entry, metric),
    }


def as_csv(rows: Sequence[Mapping[str, object]]) -> str:
    """Return rows as CSV in which no text is a formula for a spreadsheet."""

    def escaped(value: object) -> object:
        # A spreadsheet would run text that starts like a formula.
        formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if formula else value

    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: escaped(value) for key, value in row.items()} for row in rows)
    return file.getvalue()


def _markdown(exported: ExportTable) -> str:
    def escaped(text: str) -> str:
        # An interval's brackets make no link, as long as no bracket or parenthesis follows.
        return re.sub(r"[\\`*_<>|&!~$#]|(?<=\])[(\[]", r"\\\g<0>", " ".join(text.split()))

    grid = [list(exported.rows[0]), *(row.values() for row in exported.rows)]
    lines = [f"| {' | '.join(map(escaped, row))} |" for row in grid]
    lines.insert(1, "|" + "---|" * len(exported.rows[0]))
    return "\n".join([escaped(exported.caption), "", *lines, ""])


def _latex(exported: ExportTable) -> str:
    def escaped(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(escaped, cells)) + r" \\"

    columns = list(exported.rows[0])
    alignment = "".join("r" if _numeric(exported, column) else "l" for column in columns)
    lines = [
        r"% Needs \usepackage{booktabs,adjustbox}.",
        r"\begin{table*}[t]",
        r"\centering",
        rf"\caption{{{escaped(exported.caption)}}}",
        r"\smallskip",
        r"\begin{adjustbox}{max width=\textwidth}",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", line(columns), r"\midrule"),
        *(line(list(row.values())) for row in exported.rows),
        *(r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table*}", ""),
    ]
    return "\n".join(lines)


def _numeric(exported: ExportTable, column: str) -> bool:
    return all(re.match(r"-?\d|$", row[column]) for row in exported.rows)


FORMATS: dict[str, Callable[[ExportTable], str]] = {
    "csv": lambda table: as_csv(table.records),
    "md": _markdown,
    "tex": _latex,
}
