"""Tables in the terminal. All is printed as plain text, so a name is never read as markup."""

import re
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments

from ..harness.metrics.scale import Scale
from ..harness.metrics.scorecard import Table
from ..harness.metrics.statistics.intervals import Estimate
from ..harness.results.entries import Entry, by_board, title
from ..harness.results.ranking import rank
from ..harness.results.report.board_tables import published_table, ranking_table
from ..harness.results.report.formatting import (
    cost_columns,
    legend,
    number,
    parameters_text,
    with_interval,
)
from ..harness.results.report.glossary import explain, glossary_text
from ..harness.results.report.score_table import Cell, ScoreTable, mark_list, mark_note

if TYPE_CHECKING:
    import pandas as pd

    from .. import DataSummary, ProtocolSummary
    from ..harness.results.report.comparison import EntryComparison

GAP = 2
MAX_PROBES = 5
MAX_GAPS = 12
LOG_WIDTH = 120
NAME_WIDTH = 34
_NUMBER = re.compile(r"(\*|\[|± |sd )?-?\d|\N{EN DASH}?$")


class Printer:
    """Prints entries, rankings and summaries as text that fits the terminal's width."""

    def __init__(self, file: TextIO | None = None, *, quiet: bool = False) -> None:
        self._console = Console(file=file, quiet=quiet, markup=False, highlight=False, emoji=False)
        if not self._console.is_terminal:
            self._console.width = LOG_WIDTH

    def line(self, text: str, style: str | None = None, *, wrap: bool = False) -> None:
        self._console.print(text, style=style, soft_wrap=not wrap)

    def heading(self, text: str) -> None:
        self.line(f"\n{text}", "bold")

    def frame(self, table: "pd.DataFrame") -> None:
        if not table.empty:
            self.line("")
            self._grid(
                [list(table.columns), *([_cell(v) for v in row] for row in table.to_numpy(object))]
            )

    def data_sets(self, listing: "pd.DataFrame") -> None:
        self.frame(listing if listing["bad_files"].any() else listing.drop(columns="bad_files"))

    def entry(self, entry: Entry) -> None:
        """Print one submission's tables on one board, with its cost and notes."""
        seeds = f", mean of {len(entry.results)} seeds" if len(entry.results) > 1 else ""
        self.heading(f"{entry.label} on {title(entry.board, entry.first.protocol)}{seeds}")
        self.line(legend([entry], entry.names), "dim")
        estimates = {name: entry.estimate(name) for name in entry.names}
        for table in entry.tables:
            self._table(table, estimates, entry.scale, entry.spread)
        self.line("")
        costs = [f"{name}: {text}" for name, text in cost_columns(entry.first.cost).items() if text]
        self.line("; ".join([entry.first.training, *costs]), "dim", wrap=True)
        for note in entry.notes:
            self.line(note)
        self._terms(explain([entry], entry.headline))
        if entry.withdrawn:
            self.line(f"It is withdrawn from this board. To show it: gaitbench restore {entry.id}")

    def rankings(
        self, entries: Sequence[Entry], *, cost: bool = False, reads: str | None = None
    ) -> None:
        """Print each board that the entries are on."""
        for board in by_board(entries):
            self.ranking(board, cost=cost, reads=reads)

    def ranking(self, entries: Sequence[Entry], *, cost: bool, reads: str | None = None) -> None:
        """Print one board. With `reads`, show only the entries that read that input."""
        from ..harness.results.report.verdict import verdict

        board = entries[0].board
        ranking = rank(entries).only(lambda entry: reads is None or reads in entry.inputs)
        if not ranking.entries:
            return
        self.heading(f"{title(board)}, board {board.id[:6]}")
        self.score_table(ranking_table(ranking, cost=cost))
        if found := verdict(ranking):
            self.line(_printable(found.text), wrap=True)
        if published := published_table(entries[0]):
            self.line(published.caption, "italic")
            self.score_table(published)

    def score_table(self, table: ScoreTable) -> None:
        """Print a table and its notes. Each row's marks are in words, beside its scores."""
        roles = [column.role for column in table.columns]
        name, after = roles.index("name"), len(roles) - roles[::-1].index("score")
        rows = [*table.rows, *filter(None, [table.chance])]
        grid = [list(map(_cell_lines, row, roles)) for row in rows]
        marks = [mark_list(mark for cell in row for mark in cell.marks) for row in rows]
        lines = [[c.title for c in table.columns], *(list(map(" ".join, row)) for row in grid)]
        if any(marks):
            for line, text in zip(lines, ["marks", *marks], strict=True):
                line.insert(after, text)
        headers, widths = 1, _widths(lines)[: after + any(marks)]
        if sum(widths) + GAP * len(widths) > self._console.width:
            # Names are wrapped, with their marks below them. Intervals go below their scores.
            lines = [[column.group for column in table.columns], [c.heading for c in table.columns]]
            for row, text in zip(grid, marks, strict=True):
                row[name] = [*_wrapped(row[name][0]), *_wrapped(text and f"[{text}]")]
                lines += map(list, zip_longest(*row, fillvalue=""))
            headers = 2
        self._grid(lines, fixed=name + 1, headers=headers, footer=bool(table.chance))
        for group, own in {c.group: c.marks for c in table.columns if c.marks}.items():
            self.line(_printable(f"{group}: {mark_list(own)}."), "dim")
        for mark in table.footnotes():
            self.line(mark_note(mark), "dim")
        for note in table.notes:
            self.line(_printable(note))
        self._terms(table.terms)

    def _terms(self, terms: dict[str, str]) -> None:
        if terms:
            self.line(_printable(glossary_text(terms)), "dim", wrap=True)

    def listing(self, entries: Sequence[Entry]) -> None:
        """Name entries, with no scores and no ranks."""
        self._rows([{"submission": e.label, "id": e.id, "board": title(e.board)} for e in entries])

    def plan(self, rows: list[dict[str, Any]]) -> None:
        """Print one submission's rows from a dry run."""
        if rows:
            self.heading(rows[0]["submission"])
            self.line("")
            self._rows([{k: _cell(v) for k, v in r.items() if k != "submission"} for r in rows])

    def runs(self, runs: list[dict[str, Any]]) -> None:
        """Print what `gaitbench.list_runs` returns, under a heading for each batch."""
        batch = None
        for run in runs:
            if run["batch"] != batch:
                batch, started = run["batch"], run["started"].astimezone()
                self.heading(f"Batch {batch}, started {started:%Y-%m-%d %H:%M} on {run['host']}")
            facts = [
                parameters_text(run["parameters"]),
                f"{len(run['scored'])} scored",
                run["doing"],
            ]
            details = "; ".join(filter(None, facts))
            self.line(f"{run['id']}  {run['state']:<11}  {run['name']}: {details}")
            for protocol, reason in (run["skipped"] | run["failed"]).items():
                where = "" if protocol == "*" else f"{protocol}: "
                self.line(f"{'':23}{where}{reason.splitlines()[0]}", "dim")

    def data_summary(self, summary: "DataSummary") -> None:
        from ..harness.data.walk_names import walk_names

        self.data_sets(summary.overview)
        self.frame(summary.counts)
        self.line("")
        if gaps := len(summary.gaps):
            names = ", ".join(walk_names(summary.gaps.head(MAX_GAPS)))
            if gaps > MAX_GAPS:
                names += " and more"
            self.line(f"{gaps:,} walks are missing that other subjects have: {names}.", wrap=True)
        elif len(summary.gaps.columns):
            self.line("No subject lacks a walk that another has.")
        for note in summary.notes:
            self.line(note)
        self.line(f"Contact sheet: {summary.sheet}")

    def protocol_summary(self, summary: "ProtocolSummary") -> None:
        marks = f" ({', '.join(summary.marks)})" if summary.marks else ""
        self.heading(f"{summary.name}, version {summary.definition['version']}{marks}")
        self.line(summary.description, wrap=True)
        self.frame(summary.counts)
        self.heading("Audit")
        for finding in summary.audit:
            self.line(finding)

    def _rows(self, rows: list[dict[str, str]], *, fixed: int = 1) -> None:
        self._grid([list(rows[0]), *(list(row.values()) for row in rows)], fixed=fixed)

    def contrast(self, contrast: "EntryComparison") -> None:
        """Print the differences between two submissions on one board, and the verdict."""
        first, second = (f"{e.label} ({e.id})" for e in (contrast.first, contrast.second))
        self.heading(f"{first} less {second}, on {title(contrast.first.board)}")
        self.line("Paired by subject, with 95% intervals. Rates differ in points.", "dim")
        estimates = {name: found.estimate for name, found in contrast.differences.items()}
        headline = {name: [name] for name in contrast.first.headline}
        for table in [Table("Headline", ["difference"], headline), *contrast.first.tables]:
            self._table(table, estimates, contrast.first.scale, lambda _: None)
        probes = contrast.probes()
        sides = ((first, probes["difference"] > 0), (second, probes["difference"] < 0))
        for name, won in () if contrast.first.is_rounded or contrast.second.is_rounded else sides:
            self.heading(f"{name} earns more on {won.sum():,} probes")
            for row in probes[won].head(MAX_PROBES).itertuples():
                frame = f", frame {row.frame}" if "frame" in probes else ""
                self.line(f"  {row.probe}{frame}: {row.first:.0%} against {row.second:.0%}")
        self.line(f"\n{contrast.verdict()}", wrap=True)

    def _table(
        self,
        table: Table,
        estimates: dict[str, Estimate],
        scale: Callable[[str], Scale],
        spread: Callable[[str], float | None],
    ) -> None:
        """Print scores with their intervals beside them, or below them if that is too wide."""
        kept = [
            i
            for i in range(len(table.columns))
            if any(r[i] in estimates for r in table.rows.values())
        ]
        if not kept:
            return
        header = ["", *(table.columns[index] for index in kept)]
        inline, stacked = [header], [header]
        for label, row in table.rows.items():
            cells = [(row[index], estimates.get(row[index])) for index in kept]
            inline.append([label, *(with_interval(e, scale(m)) if e else "" for m, e in cells)])
            for name, part in ((label, "value"), (" low", "low"), (" high", "high")):
                stacked.append(
                    [name, *(number(getattr(e, part, None), scale(m)) for m, e in cells)]
                )
            spreads = [number(spread(m) if known else None, scale(m)) for m, known in cells]
            for grid in (inline, stacked) if any(spreads) else ():
                grid.append([" sd", *spreads])
        self.heading(table.title)
        fitting = [
            grid
            for grid in (inline, stacked)
            if sum(_widths(grid)) + GAP * len(kept) <= self._console.width
        ]
        self._grid(fitting[0] if fitting else stacked, gap=GAP if fitting else 1)

    def _grid(
        self,
        rows: list[list[str]],
        *,
        fixed: int = 1,
        gap: int = GAP,
        headers: int = 1,
        footer: bool = False,
    ) -> None:
        """Print rows under a header. Columns that don't fit follow below, after the fixed ones."""
        rows = [list(map(_printable, row)) for row in rows]
        widths = _widths(rows)
        blocks = [list(range(fixed))]
        for column in range(fixed, len(widths)):
            used = sum(widths[index] + gap for index in blocks[-1]) + widths[column]
            if used > self._console.width and len(blocks[-1]) > fixed:
                blocks.append(list(range(fixed)))
            blocks[-1].append(column)
        numeric = [
            index >= fixed
            and rows[0][index] != "id"
            and all(_NUMBER.match(row[index]) for row in rows[headers:])
            for index in range(len(widths))
        ]
        # They are printed at once, since rich takes a long time over each call.
        lines: list[Segment] = []
        for block in blocks:
            if block is not blocks[0]:
                lines.append(Segment.line())
            is_bare = footer and not any(rows[-1][index] for index in block[fixed:])
            for place, row in enumerate(rows[:-1] if is_bare else rows):
                spaces = [" " * (widths[index] - cell_len(row[index])) for index in block]
                cells = [
                    s + row[i] if numeric[i] else row[i] + s
                    for i, s in zip(block, spaces, strict=True)
                ]
                style = "dim" if row[0].startswith(" ") else None
                style = "underline" if place == headers - 1 else style
                if line := (" " * gap).join(cells).rstrip():
                    lines += [Segment(line, self._console.get_style(style or "")), Segment.line()]
        self._console.print(Segments(lines), crop=False)


def _cell_lines(cell: Cell, role: str) -> list[str]:
    """Return the pieces of a cell that may go on lines of their own."""
    text, pieces = _printable(cell.text), [cell.uncertainty()]
    if cell.spread:
        interval, spread = replace(cell, spread=""), replace(cell, interval=None)
        pieces = [interval.uncertainty(), spread.uncertainty("sd" if cell.interval else "±")]
    return [f"*{text}" if cell.bold and role == "score" else text, *filter(None, pieces)]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, NAME_WIDTH, break_long_words=False, break_on_hyphens=False)


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _widths(rows: list[list[str]]) -> list[int]:
    return [max(map(cell_len, column)) for column in zip(*rows, strict=True)]


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    return f"{value:,}" if isinstance(value, int) else str(value)
