"""The rows of a manifest, as a spreadsheet or an editor saved them."""

import io
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ...errors import GaitbenchError
from ...files import limits
from ...files.csv_table import Problem, find_header, plain_label, records
from ...files.folders import File

REQUIRED = ("path", "subject")
FILES = ("path", "background", "annotations", "pose", "rgb")
"""The columns that are no labels."""

_MEASURED = ("frames", "intensity", "source", "digest")


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


def read_rows(
    file: File, required: tuple[str, str], problems: list[Problem], instead: str | None = None
) -> list[Row]:
    """Return the rows below the header, by its names in lower case. Faults go into `problems`.

    The column `instead` may stand for the first of those required.
    """
    lines = _lines(file)
    start, separator = _find_header(file, required, instead, lines)
    found = records(lines, start, separator, problems)
    header_line, names = next(found, (start + 1, []))
    header = [plain_label(name).lower() for name in names]
    while header and not header[-1]:  # A spreadsheet may save thousands of unused columns.
        header.pop()
    if (width := len(header)) > limits.COLUMNS:
        raise GaitbenchError(f"{file.where} has over {limits.COLUMNS} columns. Remove some.")
    if required[1] not in header or not {required[0], instead} & set(header):
        raise GaitbenchError(
            f"{file.where}, line {header_line}: the header's quotes join its columns. Remove them."
        )
    problems += (Problem(header_line, text) for text in _header_faults(header))
    rows = []
    for line, cells in found:
        if not any(cells) or [plain_label(cell).lower() for cell in cells[:width]] == header:
            continue
        if any(cells[len(names) :]):
            fault = f"it has more cells than the header. Put quotes around any with a {separator!r}"
            problems.append(Problem(line, fault))
            continue
        cells += [""] * (width - len(cells))
        named = filter(lambda pair: pair[0], zip(header, cells, strict=False))
        rows.append(Row(line, {name: c if name in FILES else plain_label(c) for name, c in named}))
    return rows


def _lines(file: File) -> list[str]:
    limits.check_lines(data := file.read(), file.where)
    try:
        return list(io.StringIO(data.decode("utf-8-sig"), newline=None))
    except UnicodeDecodeError:
        raise GaitbenchError(f'{file.where} is not UTF-8 text. Save it as "CSV UTF-8".') from None


def _find_header(
    file: File, required: tuple[str, str], instead: str | None, lines: list[str]
) -> tuple[int, str]:
    if found := find_header(lines, [{required[0], instead}, {required[1]}]):
        return found
    first = next((line.strip() for line in lines if line.strip()), "")
    raise GaitbenchError(
        f"{file.where} has no header with the columns `{'` and `'.join(required)}`. It starts with "
        f"{first[:80]!r}. Put a line such as {','.join(required)},role above the rows."
    )


def _header_faults(header: list[str]) -> Iterator[str]:
    for name, count in Counter(filter(None, header)).items():
        if count > 1:
            yield f"there are {count} columns named `{name}`. Rename or remove the others"
        if name in _MEASURED:
            yield f"gaitbench fills a column named `{name}` itself. Rename yours"
