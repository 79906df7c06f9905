"""The rows of a manifest, as a spreadsheet or an editor saved them."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ..errors import GaitbenchError
from .folders import File

REQUIRED = ("path", "subject")
FILES = ("path", "background", "annotations", "pose", "rgb")
"""The columns that are no labels."""

_SEPARATORS = ",;\t|"
_MEASURED = ("frames", "intensity", "source", "digest")
_HEADER_WITHIN = 50  # lines


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


class Problem(NamedTuple):
    line: int
    text: str


def read_rows(
    file: File, required: tuple[str, str], problems: list[Problem], instead: str | None = None
) -> list[Row]:
    """Return the rows below the header, by its names in lower case. Faults go into `problems`.

    The column `instead` may stand for the first of those required.
    """
    lines = _lines(file)
    start, separator = _find_header(file, required, instead, lines)
    records = _records(lines, start, separator, problems)
    header_line, names = next(records)
    header = [_label(name).lower() for name in names]
    problems += (Problem(header_line, text) for text in _header_faults(header))
    rows = []
    for line, cells in records:
        if not any(cells) or [_label(cell).lower() for cell in cells] == header:
            continue
        if any(cells[len(header) :]):
            fault = f"it has more cells than the header. Put quotes around any with a {separator!r}"
            problems.append(Problem(line, fault))
            continue
        cells += [""] * (len(header) - len(cells))
        named = filter(lambda pair: pair[0], zip(header, cells, strict=False))
        rows.append(Row(line, {name: c if name in FILES else _label(c) for name, c in named}))
    return rows


def _label(cell: str) -> str:
    """Make labels that look alike equal, whatever spaces and unseen marks were pasted into them."""
    spaced = " ".join(unicodedata.normalize("NFKC", cell).split())
    return "".join(c for c in spaced if unicodedata.category(c) not in ("Cc", "Cf")).strip()


def _lines(file: File) -> list[str]:
    try:
        return list(io.StringIO(file.read().decode("utf-8-sig"), newline=None))
    except UnicodeDecodeError:
        raise GaitbenchError(f'{file.where} is not UTF-8 text. Save it as "CSV UTF-8".') from None


def _find_header(
    file: File, required: tuple[str, str], instead: str | None, lines: list[str]
) -> tuple[int, str]:
    """Return the header's index, below any title, and the separator that makes it a header."""
    for index, line in enumerate(lines[:_HEADER_WITHIN]):
        for separator in _SEPARATORS:
            names = {_label(name.replace('"', "")) for name in line.lower().split(separator)}
            if required[1] in names and not names.isdisjoint((required[0], instead)):
                return index, separator
    first = next((line.strip() for line in lines if line.strip()), "")
    raise GaitbenchError(
        f"{file.where} has no header with the columns `{'` and `'.join(required)}`. It starts with "
        f"{first[:80]!r}. Put a line such as {','.join(required)},role above the rows."
    )


def _records(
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


def _header_faults(header: list[str]) -> Iterator[str]:
    for name, count in Counter(filter(None, header)).items():
        if count > 1:
            yield f"there are {count} columns named `{name}`. Rename or remove the others"
        if name in _MEASURED:
            yield f"gaitbench fills a column named `{name}` itself. Rename yours"
