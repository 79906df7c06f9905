"""Finding the table in a CSV file, as a spreadsheet or an editor saved it."""

import csv
import fnmatch
import unicodedata
from collections.abc import Collection, Iterator, Sequence, Set
from typing import NamedTuple

_SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # lines


class Problem(NamedTuple):
    """A mistake on one line of a file."""

    line: int
    text: str


def plain_label(cell: str) -> str:
    """Make labels that look alike equal, whatever spaces and unseen marks were pasted into them."""
    spaced = " ".join(unicodedata.normalize("NFKC", cell).split())
    return "".join(c for c in spaced if unicodedata.category(c) not in ("Cc", "Cf")).strip()


def find_header(lines: list[str], required: Sequence[Set[str]]) -> tuple[int, str] | None:
    """Return the header's index, below any title, and the separator that makes it a header.

    `required` is as for `has_columns`.
    """
    for index, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in _SEPARATORS:
            names = {plain_label(name.replace('"', "")) for name in line.lower().split(separator)}
            if has_columns(names, required):
                return index, separator
    return None


def has_columns(names: Collection[str], required: Sequence[Set[str]]) -> bool:
    """Tell whether a header has a name out of each set. A name in a set may use `*`."""
    return all(any(fnmatch.filter(names, choice) for choice in choices) for choices in required)


def records(
    lines: list[str], start: int, separator: str, problems: list[Problem]
) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and cells of each row from `start` on. Mistakes go into `problems`."""
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    line = start + 1
    try:
        for cells in reader:
            if any(separator in cell.partition("\n")[2] for cell in cells):
                # An open quote takes the rows below it into one cell.
                text = "a quote is never closed on its line. Close or remove it"
                problems.append(Problem(line, text))
            yield line, [cell.strip() for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        problems.append(Problem(line, f"{error}. Look for a quote that is never closed"))
