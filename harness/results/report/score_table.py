"""A table of scores with its marks and notes. Pages, the terminal and files all draw this."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from ..db.tables import Board
from ..entries import Entry
from ..marks import Mark
from .formatting import number

Uncertainty = Literal["interval", "spread", "both", "none"]
Role = Literal["rank", "name", "score", "text", "cost", "detail"]


@dataclass(frozen=True)
class Cell:
    """A cell's text. A score also has the ends of its interval and its spread, if they are shown.

    A cell that names or scores an entry has that `entry`, so that a page can link to it.
    """

    text: str = ""
    marks: Sequence[Mark] = ()
    entry: Entry | None = None
    metric: str = ""
    interval: tuple[str, str] | None = None
    spread: str = ""
    bold: bool = False

    def uncertainty(self, plus_minus: str = "sd") -> str:
        """Return what follows the score, such as `[12.0, 23.2] sd 0.4`."""
        interval = f"[{', '.join(self.interval)}]" if self.interval else ""
        spread = f"{plus_minus if not interval else 'sd'} {self.spread}" if self.spread else ""
        return f"{interval} {spread}".strip()


@dataclass(frozen=True)
class Column:
    """A column's heading. Neighbours with the same `group` share that as an upper heading.

    A column of scores has one `board` and one `metric`. A page prints a `detail` under the name.
    """

    heading: str
    role: Role = "text"
    group: str = ""
    marks: Sequence[Mark] = ()
    board: Board | None = None
    metric: str = ""

    @property
    def title(self) -> str:
        """Both headings on one line."""
        return " ".join(filter(None, [self.group, self.heading]))


@dataclass(frozen=True)
class ScoreTable:
    """Rows of cells, one for each column. All text is plain, and each format escapes it."""

    caption: str
    columns: list[Column]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    marks: Sequence[Mark] = ()
    """The marks that apply to the whole table."""
    chance: list[Cell] | None = None
    """A last row, with the score of random guesses."""
    terms: dict[str, str] = field(default_factory=dict)
    """The meanings of the metrics and conditions in the headings."""

    def footnotes(self) -> list[Mark]:
        """Return each mark of a column or a cell once, in the order of reading."""
        marked: list[Column | Cell] = [*self.columns, *(cell for row in self.rows for cell in row)]
        return list(dict.fromkeys(mark for each in marked for mark in each.marks))


def score_cell(
    entry: Entry, metric: str, uncertainty: Uncertainty = "both", digits: int = 1
) -> Cell:
    """Return an entry's score, or an empty cell if it lacks the metric."""
    if not entry.has(metric):
        return Cell()
    estimate, text = (
        entry.estimate(metric),
        partial(number, scale=entry.scale(metric), digits=digits),
    )
    ends = text(estimate.low), text(estimate.high)
    return Cell(
        text(estimate.value),
        entry=entry,
        metric=metric,
        interval=ends if all(ends) and uncertainty in ("interval", "both") else None,
        spread=text(entry.spread(metric)) if uncertainty in ("spread", "both") else "",
    )


def chance_row(
    columns: Sequence[Column], rows: Sequence[Sequence[Cell]], digits: int = 1
) -> list[Cell] | None:
    """Return the row of chance levels, or None if no column has one."""
    cells = [Cell("chance" if column.role == "name" else "") for column in columns]
    for place, column in enumerate(columns):
        if column.board and (level := column.board.chance.get(column.metric)) is not None:
            entry = next(filter(None, (row[place].entry for row in rows)), None)
            cells[place] = Cell(number(level, entry.scale(column.metric), digits) if entry else "")
    return cells if sum(bool(cell.text) for cell in cells) > 1 else None


def filled(
    columns: Sequence[Column], rows: Sequence[Sequence[Cell]]
) -> tuple[list[Column], list[list[Cell]]]:
    """Return the columns and rows of a table without its empty columns."""
    kept = [place for place in range(len(columns)) if any(row[place].text for row in rows)]
    return [columns[place] for place in kept], [[row[place] for place in kept] for row in rows]


def mark_list(marks: Iterable[Mark]) -> str:
    """Return the labels of some marks, each once."""
    return "; ".join(dict.fromkeys(mark.label for mark in marks))


def mark_note(mark: Mark) -> str:
    """Return the sentences that explain a mark under a table."""
    return f"{mark.label[:1].upper()}{mark.label[1:]}. {mark.explanation}".strip()
