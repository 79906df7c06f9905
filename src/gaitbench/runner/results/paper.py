"""Making a paper's table or plot from the stored results, and writing it to a file."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

import pandas as pd

from ...harness.errors import GaitbenchError
from ...harness.files.output_files import write_output_files
from ...harness.results.db.tables import Board
from ...harness.results.entries import Entry, by_board
from ...harness.results.report.formats import PAPER_FORMATS, as_csv
from ...harness.results.report.formats.csv_text import wide_records
from ...harness.results.report.formats.latex import latex
from ...harness.results.report.paper.columns import check_labels, score_columns
from ...harness.results.report.paper.plots import ablation_figure, curves_figure
from ...harness.results.report.paper.rows import models_of
from ...harness.results.report.paper.table import Sort, TableOptions, paper_table
from ...harness.results.report.score_table import ScoreTable, Uncertainty
from .stored import stored_entries

MOST_DIGITS = 6


@dataclass(frozen=True, repr=False)
class PaperTable:
    """A table of models and their scores. A notebook displays it, and `print` gives Markdown.

    Attributes:
        content: Its cells, marks and notes, from which every format is written.

    Example:
        >>> print(gaitbench.table(protocols="casia-b/lt").latex)
    """

    content: ScoreTable

    @property
    def frame(self) -> pd.DataFrame:
        """The rows and columns of its CSV file. Rates are fractions, and are not rounded."""
        return pd.DataFrame(wide_records(self.content))

    @property
    def latex(self) -> str:
        """The table as LaTeX, which needs the packages `booktabs` and `graphicx`."""
        return PAPER_FORMATS["tex"](self.content)

    @property
    def markdown(self) -> str:
        """The table as Markdown."""
        return PAPER_FORMATS["md"](self.content)

    def __repr__(self) -> str:
        return self.markdown

    def _repr_markdown_(self) -> str:
        return self.markdown


def make_table(
    file: str | Path | None, protocols: Sequence[str], options: TableOptions
) -> PaperTable:
    """Return the table, after writing it to the file if there is one."""
    path = None if file is None else _checked_path(file, PAPER_FORMATS)
    for name, choices in (("uncertainty", Uncertainty), ("sort", Sort)):
        if (given := getattr(options, name)) not in get_args(choices):
            raise GaitbenchError(f"`{name}` is {given!r}. Say {' or '.join(get_args(choices))}.")
    if not isinstance(options.digits, int) or not 0 <= options.digits <= MOST_DIGITS:
        raise GaitbenchError(f"`digits` is {options.digits!r}. Give 0 to {MOST_DIGITS}.")
    entries, boards = _load(protocols)
    table = paper_table(entries, _in_order(boards), options)
    shown = {column.board.id for column in table.columns if column.board}
    for pattern, own in boards.items():
        if shown.isdisjoint(board.id for board in own):
            raise GaitbenchError(
                f"{pattern} has none of these models or metrics. Add one of its own with --model "
                "or --metric, or leave that protocol out."
            )
    if path:
        suffix, key = path.suffix[1:].lower(), re.sub(r"[^A-Za-z0-9]+", "-", path.stem)
        text = latex(table, key) if suffix == "tex" else PAPER_FORMATS[suffix](table)
        write_output_files({path: text.encode(errors="replace")})
    return PaperTable(table)


def make_plot(
    file: str | Path,
    protocols: Sequence[str],
    curve: str | None,
    along: str | None,
    options: TableOptions,
) -> pd.DataFrame:
    """Write a plot, and its data beside it as CSV. Return that data."""
    from ...harness.results.report.plots import PICTURES, as_svg

    path = _checked_path(file, PICTURES)
    if curve and along:
        raise GaitbenchError("Give --curve or --along, not both.")
    if not along and (options.metrics or options.conditions):
        raise GaitbenchError("--metric and --conditions are for a plot --along a parameter.")
    entries, by_pattern = _load(protocols)
    boards, models = _in_order(by_pattern), models_of(entries, options.models)
    labels, headings = options.labels, [board.protocol for board in boards]
    if along:
        columns = score_columns(
            boards, models, options.metrics, labels, conditions=options.conditions
        )
        check_labels(labels, models, [*headings, along, *(column.metric for column in columns)])
        figure = ablation_figure(along, columns, models, labels)
    else:
        check_labels(labels, models, headings)
        figure = curves_figure((curve or "cmc").lower(), boards, models, labels)
    picture = PICTURES[path.suffix[1:].lower()](as_svg(figure.panels))
    write_output_files(
        {path: picture, path.with_suffix(".csv"): as_csv(figure.records).encode(errors="replace")}
    )
    return pd.DataFrame(figure.records)


def _load(protocols: Sequence[str]) -> tuple[list[Entry], dict[str, list[Board]]]:
    """Return the entries of some protocols, and the boards that each of those names stands for."""
    entries: dict[str, list[Entry]] = {}
    boards: dict[str, list[Board]] = {}
    for pattern in protocols or ["*"]:
        if not (found := by_board(stored_entries(pattern if protocols else ()))):
            where = f" on {pattern}" if protocols else ""
            raise GaitbenchError(f"There are no results{where}. List them: gaitbench results")
        entries |= {own[0].board.id: own for own in found}
        boards[pattern] = [own[0].board for own in found]
    return [entry for own in entries.values() for entry in own], boards


def _in_order(boards: Mapping[str, Sequence[Board]]) -> list[Board]:
    return list({board.id: board for own in boards.values() for board in own}.values())


def _checked_path(file: str | Path, suffixes: Collection[str]) -> Path:
    path = Path(file).expanduser()
    if path.suffix[1:].lower() not in suffixes:
        endings = " or ".join(f".{suffix}" for suffix in suffixes)
        raise GaitbenchError(f"{path} has no format that gaitbench writes. End it in {endings}.")
    return path
