"""The tables that papers print, as LaTeX, Markdown and CSV, and the plots beside them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..metrics.scorecard import Table
from .entries import Entry, by_board, marks, title
from .plots import file_name, write_plots
from .ranking import rank
from .wording import number, with_interval

INTERVALS_IN_EVERY_CELL = 5
"""A table with more columns than this has an interval in one column only, to fit a page."""

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
    **{"[": "{[}", "]": "{]}", "*": "{*}"},  # After \\ these would be read as its arguments.
}


@dataclass(frozen=True)
class Sheet:
    """A table for people to read, and the same figures unrounded, a row for each."""

    name: str
    caption: str
    rows: list[dict[str, str]]
    figures: list[dict[str, object]]


def export(entries: Sequence[Entry], folder: Path) -> list[Path]:
    """Write a folder for each board. It holds no frames and no embeddings."""
    written = []
    for own in by_board(entries):
        board = own[0].board
        place = folder / file_name(" ".join([board.protocol, *marks(board), board.id[:6]]))
        place.mkdir(parents=True, exist_ok=True)
        for sheet in sheets(own):
            for suffix, write in _WRITERS.items():
                written.append(place / f"{file_name(sheet.name)}.{suffix}")
                write(sheet, written[-1])
        for entry in own:
            plots = place / f"{file_name(entry.submission.name)}-{entry.id}"
            written += write_plots(entry, plots, ("png", "pdf"))
    return written


def sheets(entries: Sequence[Entry]) -> Iterator[Sheet]:
    ranking = rank(entries)
    where = f"{title(entries[0].board)}. Rates are percentages, with 95% intervals."
    where = " ".join([where, *dict.fromkeys(n for entry in entries for n in entry.first.notes)])
    figures = [
        _figure(entry, metric, {}) for entry in ranking.entries for metric in ranking.metrics
    ]
    figures = [figure for figure in figures if figure]
    rows = ranking.rows()
    scores = [
        c for c in rows[0] if c in ("rank", "submission", "seeds", "training", *ranking.metrics)
    ]
    names = _names(ranking.entries)
    rows = [row | {"submission": names[e]} for row, e in zip(rows, ranking.entries, strict=True)]
    yield Sheet(
        "ranking", f"Ranking on {where}", [{c: r[c] for c in scores} for r in rows], figures
    )
    costs = [{c: r[c] for c in r if c == "submission" or c not in scores} for r in rows]
    exact: list[dict[str, object]] = [
        {"submission": entry.submission.name, "id": entry.id, **entry.first.cost}
        for entry in ranking.entries
    ]
    yield Sheet("cost", f"Cost on {title(entries[0].board)}.", costs, exact)
    tables = {table.title: table for entry in ranking.entries[::-1] for table in entry.tables}
    for table in tables.values():
        yield _sheet(table, names, where)


def _names(entries: Sequence[Entry]) -> dict[Entry, str]:
    names = [entry.submission.name for entry in entries]
    return {
        entry: f"{name} ({entry.id})" if names.count(name) > 1 else name
        for entry, name in zip(entries, names, strict=True)
    }


def _sheet(table: Table, names: dict[Entry, str], where: str) -> Sheet:
    wide = len(table.columns) > INTERVALS_IN_EVERY_CELL
    chosen = "mean" if "mean" in table.columns else table.columns[0]
    rows, figures = [], []
    for label, metrics in table.rows.items():
        for entry, name in names.items():
            row = {"": label, "submission": name, **dict.fromkeys(table.columns, "")}
            for column, metric in zip(table.columns, metrics, strict=True):
                if figure := _figure(entry, metric, {"row": label, "column": column}):
                    figures.append(figure)
                    estimate = entry.estimate(metric)
                    bare = wide and column != chosen
                    row[column] = (
                        number(estimate.value, metric) if bare else with_interval(estimate, metric)
                    )
            rows.append(row)
    return Sheet(table.title, f"{table.title}, on {where}", rows, figures)


def _figure(entry: Entry, metric: str, place: dict[str, str]) -> dict[str, object]:
    if metric not in entry.names:
        return {}
    return {
        "submission": entry.submission.name,
        **place,
        "metric": metric,
        **vars(entry.estimate(metric)),
        "spread": entry.spread(metric),
        "seeds": len(entry.results),
        "protocol": title(entry.board),
        "id": entry.id,
    }


def _write_csv(sheet: Sheet, path: Path) -> None:
    def inert(value: object) -> object:
        # A spreadsheet would run text that starts like a formula.
        formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if formula else value

    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(k for row in sheet.figures for k in row)))
        writer.writeheader()
        writer.writerows({key: inert(value) for key, value in row.items()} for row in sheet.figures)


def _write_markdown(sheet: Sheet, path: Path) -> None:
    def plain(text: str) -> str:
        # An interval's brackets make no link, as long as no bracket or parenthesis follows.
        return re.sub(r"[\\`*_<>|&!~$#]|(?<=\])[(\[]", r"\\\g<0>", " ".join(text.split()))

    grid = [list(sheet.rows[0]), *(row.values() for row in sheet.rows)]
    lines = [f"| {' | '.join(map(plain, row))} |" for row in grid]
    lines.insert(1, "|" + "---|" * len(sheet.rows[0]))
    path.write_text("\n".join([plain(sheet.caption), "", *lines, ""]), encoding="utf-8")


def _write_latex(sheet: Sheet, path: Path) -> None:
    def plain(text: str) -> str:
        return "".join(_LATEX.get(character, character) for character in " ".join(text.split()))

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(plain, cells)) + r" \\"

    columns = list(sheet.rows[0])
    alignment = "".join("r" if _numeric(sheet, column) else "l" for column in columns)
    lines = [
        r"% Needs \usepackage{booktabs,adjustbox}.",
        r"\begin{table*}[t]",
        r"\centering",
        rf"\caption{{{plain(sheet.caption)}}}",
        r"\begin{adjustbox}{max width=\textwidth}",
        rf"\begin{{tabular}}{{{alignment}}}",
        *(r"\toprule", line(columns), r"\midrule"),
        *(line(list(row.values())) for row in sheet.rows),
        *(r"\bottomrule", r"\end{tabular}", r"\end{adjustbox}", r"\end{table*}", ""),
    ]
    path.write_text("\n".join(lines), encoding="utf-8")


def _numeric(sheet: Sheet, column: str) -> bool:
    return all(re.match(r"-?\d|$", row[column]) for row in sheet.rows)


_WRITERS: dict[str, Callable[[Sheet, Path], None]] = {
    "tex": _write_latex,
    "md": _write_markdown,
    "csv": _write_csv,
}
