"""The table of models by protocols, conditions or metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ....plurals import counted
from ...db.tables import Board
from ...entries import Entry
from ...marks import Mark
from ..formatting import board_notes
from ..glossary import explain
from ..score_table import Cell, Column, ScoreTable, Uncertainty, chance_row, score_cell
from .columns import check_labels, check_parameters, entries_on, score_columns
from .rows import Model, model_labels, models_of, score_marks

Sort = Literal["name", "score"]
NOT_SCORED = "\N{EN DASH}"


@dataclass(frozen=True)
class TableOptions:
    """What a table shows. `gaitbench.table` describes the fields."""

    metrics: Sequence[str] = ()
    conditions: bool = False
    models: Sequence[str] = ()
    sort: Sort = "name"
    parameters: Sequence[str] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    uncertainty: Uncertainty = "interval"
    digits: int = 1
    chance: bool = False
    caption: str = ""


def paper_table(
    entries: Sequence[Entry],
    boards: Sequence[Board],
    options: TableOptions,
    keys: Sequence[str] | None = None,
) -> ScoreTable:
    """Return a row for each configuration, and columns for the boards in their order.

    `keys` are the configurations to show, in order. The others still count for what is bold.
    """
    models = models_of(entries, options.models)
    check_parameters(options.parameters, models)
    labels = options.labels
    scored = score_columns(boards, models, options.metrics, labels, conditions=options.conditions)
    cells = {model: [_cell(model, column, options) for column in scored] for model in models}
    _make_best_bold(list(cells.values()))
    if keys is not None:
        by_key = {model.configuration.key: model for model in models}
        models = [by_key[key] for key in keys if key in by_key]
    models = [model for model in models if any(cell.entry for cell in cells[model])]
    if options.sort == "score":
        models.sort(key=lambda model: [_best_first(cell) for cell in cells[model]])
    shown = {column.board.id: column.board for column in scored if column.board}
    headings = [*(b.protocol for b in shown.values()), *(c.metric for c in scored)]
    check_labels(labels, models, ["model", *headings, *options.parameters])

    names = model_labels(models, labels, options.parameters)
    columns = [Column(labels.get("model", "model"), "name")]
    columns += [*(Column(labels.get(name, name)) for name in options.parameters), *scored]
    rows = [_row(model, names[model], cells[model], options.parameters) for model in models]
    return ScoreTable(
        f"{options.caption or _caption(list(shown.values()))} {_legend(rows)}".strip(),
        columns,
        rows,
        _notes(list(shown.values()), names, {c.board.id: c.group for c in scored if c.board}),
        chance=chance_row(columns, rows, options.digits) if options.chance else None,
        terms={} if options.caption else _terms(scored, models, labels),
    )


def _cell(model: Model, column: Column, options: TableOptions) -> Cell:
    entry = model.entries.get(column.board.id) if column.board else None
    if entry is None or not entry.has(column.metric):
        return Cell(NOT_SCORED)
    marks = score_marks(entry)
    if len(entry.results) > 1:
        marks.append(Mark(f"mean of {counted(len(entry.results), 'seed')}", ""))
    cell = score_cell(entry, column.metric, options.uncertainty, options.digits)
    return replace(cell, marks=marks)


def _sign(cell: Cell) -> int:
    return -1 if cell.entry and cell.entry.scale(cell.metric).higher_is_better else 1


def _best_first(cell: Cell) -> float:
    return _sign(cell) * cell.entry.estimate(cell.metric).value if cell.entry else float("inf")


def _make_best_bold(rows: Sequence[list[Cell]]) -> None:
    """Make each column's best scores bold, as they are printed. A score alone is not the best."""
    for place, column in enumerate(zip(*rows, strict=True)):
        printed = {i: _sign(cell) * float(cell.text) for i, cell in enumerate(column) if cell.entry}
        best = min(printed.values())
        for index, value in printed.items():
            if value == best and len(printed) > 1:
                rows[index][place] = replace(column[index], bold=True)


def _row(model: Model, label: str, cells: Sequence[Cell], parameters: Sequence[str]) -> list[Cell]:
    """Return a model's row. A mark that all its scores have stands once, at its name."""
    first, *others = [cell.marks for cell in cells if cell.entry]
    shared = [mark for mark in first if all(mark in marks for marks in others)]
    values = model.parameters if parameters else {}
    return [
        Cell(label, shared, model.first),
        *(Cell(str(values.get(name, ""))) for name in parameters),
        *(replace(cell, marks=[m for m in cell.marks if m not in shared]) for cell in cells),
    ]


def _caption(boards: Sequence[Board]) -> str:
    *others, last = dict.fromkeys(board.protocol.partition("/")[0] for board in boards)
    return f"Results on {', '.join(others)} and {last}." if others else f"Results on {last}."


def _legend(rows: Sequence[Sequence[Cell]]) -> str:
    """Say how to read the scores, in as few sentences as these cells need."""
    cells = [cell for row in rows for cell in row]
    rates = any(c.entry and c.metric and c.entry.scale(c.metric).is_fraction for c in cells)
    sentences = {
        "Rates are percentages.": rates,
        "Brackets hold 95% intervals.": any(cell.interval for cell in cells),
        "\N{PLUS-MINUS SIGN} gives the standard deviation over seeds.": any(
            cell.spread and not cell.interval for cell in cells
        ),
        "sd is the standard deviation over seeds.": any(c.spread and c.interval for c in cells),
        "The best score in each column is bold.": any(cell.bold for cell in cells),
        "A dash means not scored.": any(cell.text == NOT_SCORED for cell in cells),
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)


def _notes(
    boards: Sequence[Board], names: Mapping[Model, str], headings: Mapping[str, str]
) -> list[str]:
    """Return the entries' notes, each once. One that only some boards have names those boards."""
    labels = {entry: name for model, name in names.items() for entry in model.entries.values()}
    holders: dict[str, list[str]] = {}
    for board in boards:
        for note in board_notes(entries_on(board, list(names)), labels):
            holders.setdefault(note, []).append(headings[board.id])
    return [n if len(on) == len(boards) else f"{'; '.join(on)}: {n}" for n, on in holders.items()]


def _terms(
    columns: Sequence[Column], models: Sequence[Model], labels: Mapping[str, str]
) -> dict[str, str]:
    """Explain the headings that the user did not rename. A term may differ between boards."""
    terms: dict[str, str] = {}
    for group, board in {column.group: column.board for column in columns}.items():
        metrics = [c.metric for c in columns if c.group == group and c.metric not in labels]
        if board and (entries := entries_on(board, models)):
            for term, meaning in explain(entries, metrics).items():
                differs = terms.get(term, meaning) != meaning
                terms[f"{term} on {group}" if differs else term] = meaning
    return terms
