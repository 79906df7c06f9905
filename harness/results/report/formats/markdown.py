"""Tables as Markdown, in GitHub's form."""

import re

from ..score_table import Cell, ScoreTable
from .footnotes import Footnotes


def markdown(table: ScoreTable) -> str:
    """Return a table with its caption above it and its footnotes below."""
    footnotes = Footnotes(table)

    def text(cell: Cell) -> str:
        value = f"**{_escaped(cell.text)}**" if cell.bold else _escaped(cell.text)
        shown = f"{value} {cell.uncertainty('±')}".strip()
        return shown + _raised(footnotes.letters(cell.marks))

    header = [text(Cell(column.title, column.marks)) for column in table.columns]
    rule = ["---:" if column.role == "score" else "---" for column in table.columns]
    rows = [*table.rows, *filter(None, [table.chance])]
    lines = [f"| {' | '.join(row)} |" for row in (header, rule, *(map(text, r) for r in rows))]
    notes = [f"{_raised(key)} {_escaped(note)}".strip() for key, note in footnotes.lines()]
    return "\n\n".join([_escaped(table.caption), "\n".join(lines), *notes]) + "\n"


def _raised(letters: str) -> str:
    return f"<sup>{letters}</sup>" if letters else ""


def _escaped(text: str) -> str:
    # Brackets make no link, as long as no bracket, parenthesis or colon follows them.
    return re.sub(r"[\\`*_<>|&!~$#]|(?<=\])[(\[:]", r"\\\g<0>", " ".join(text.split()))
