"""Finding the table in a CSV file, as a spreadsheet or an editor saved it."""

import csv
import unicodedata
from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # lines


class Problem(NamedTuple):
    line: int
    text: str


def plain_label(cell: str) -> str:
    """Make labels that look alike equal, whatever spaces and unseen marks were pasted into them."""
    spaced = " ".join(unicodedata.normalize("NFKC", cell).split())
    return "".join(c for c in spaced if unicodedata.category(c) not in ("Cc", "Cf")).strip()


def find_header(lines: list[str], required: Sequence[Set[str | None]]) -> tuple[int, str] | None:
    """Return the header's index, below any title, and the separator that makes it a header.

    It has a name out of each of the `required` sets.
    """
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in _SEPARATORS:
            names = {plain_label(name.replace('"', "")) for name in line.lower().split(separator)}
            if not any(names.isdisjoint(choices) for choices in required):
                return index, separator
    return None


def records(
    lines: list[str], start: int, separator: str, problems: list[Problem]
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    line = start + 1
    try:
        for cells in reader:
            if any(separator in cell.partition("\n")[2] for cell in cells):
                # An open quote takes the rows below it into one cell.
                fault = "a quote is never closed on its line. Close or remove it"
                problems.append(Problem(line, fault))
            yield line, [cell.strip() for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        problems.append(Problem(line, f"{error}. Look for a quote that is never closed"))
