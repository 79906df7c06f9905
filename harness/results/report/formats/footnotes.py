"""Lettering a table's marks as footnotes."""

from collections.abc import Sequence
from itertools import count, product
from string import ascii_lowercase

from ...marks import Mark
from ..glossary import glossary_text
from ..score_table import ScoreTable, mark_note


class Footnotes:
    """A letter for each mark in a table, and the lines that go under it."""

    def __init__(self, table: ScoreTable) -> None:
        letters = ("".join(each) for n in count(1) for each in product(ascii_lowercase, repeat=n))
        self._letters = dict(zip(table.footnotes(), letters, strict=False))
        self._notes = [*map(mark_note, table.marks), *table.notes]
        if table.terms:
            self._notes.append(glossary_text(table.terms))

    def letters(self, marks: Sequence[Mark]) -> str:
        """Return the letters of some marks, such as `a,c`."""
        return ",".join(sorted(self._letters[mark] for mark in marks))

    def lines(self) -> list[tuple[str, str]]:
        """Return each footnote's letter and text, and then the notes that have no letter."""
        lettered = [(letter, mark_note(mark)) for mark, letter in self._letters.items()]
        return lettered + [("", note) for note in self._notes]
