"""The rows of a manifest, as a spreadsheet or an editor saved them."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...errors import GaitbenchError
from ...files import limits
from ...files.csv_table import Problem, find_header, has_columns, plain_label, records
from ...files.folders import File
from ...files.workbook import as_csv
from ..modalities.registry import installed_modalities
from .input_files import input_name_problems

REQUIRED = ("path", "subject")
FILES = ("path", "background", "annotations")
"""The columns that hold paths, as do those that start with `INPUT`. All others hold labels."""
INPUT = "input."
ANY_INPUT = f"{INPUT}*"
MEASURED = ("frames", "intensity", "source", "digest")
"""The columns of the walk table that gaitbench fills itself."""


class Row(NamedTuple):
    """One row of a manifest, with its line number and its cells by column."""

    line: int
    cells: dict[str, str]


def is_file_column(name: str) -> bool:
    return name in FILES or name.startswith(INPUT)


def read_rows(
    file: File, required: tuple[str, str], problems: list[Problem], instead: Sequence[str] = ()
) -> list[Row]:
    """Return the rows below the header, by its names in lower case. Mistakes go into `problems`.

    A column that matches a pattern in `instead` can replace the first of those required. An input's
    own column, such as `pose`, is returned as `input.NAME`.
    """
    lines = _lines(file, _choices(required, instead))
    own = {each.column: INPUT + each.name for each in installed_modalities() if each.column}
    if ANY_INPUT in instead:
        instead = [*instead, *own]
    start, separator = _find_header(file, required, instead, lines)
    found = records(lines, start, separator, problems)
    header_line, names = next(found, (start + 1, []))
    header = [plain_label(name).lower() for name in names]
    while header and not header[-1]:  # A spreadsheet may save thousands of unused columns.
        header.pop()
    if (width := len(header)) > limits.COLUMNS:
        raise GaitbenchError(f"{file.where} has over {limits.COLUMNS} columns. Remove some.")
    if not has_columns(header, _choices(required, instead)):
        raise GaitbenchError(
            f"{file.where}, line {header_line}: the header's quotes join its columns. Remove them."
        )
    columns = [own.get(name, name) for name in header]
    problems += (Problem(header_line, text) for text in _header_problems(columns))
    rows = []
    for line, cells in found:
        is_blank = "".join(cells) in ("", "```")  # A table pasted from Markdown ends with a fence.
        if is_blank or [plain_label(cell).lower() for cell in cells[:width]] == header:
            continue
        if any(cells[len(names) :]):
            problem = (
                f"it has more cells than the header. Put quotes around any with a {separator!r}"
            )
            problems.append(Problem(line, problem))
            continue
        cells += [""] * (width - len(cells))
        named = filter(lambda pair: pair[0], zip(columns, cells, strict=False))
        row = {name: cell if is_file_column(name) else plain_label(cell) for name, cell in named}
        rows.append(Row(line, row))
    return rows


def _choices(required: tuple[str, str], instead: Sequence[str]) -> list[set[str]]:
    return [{required[0], *instead}, {required[1]}]


def _lines(file: File, columns: list[set[str]]) -> list[str]:
    limits.check_lines(data := as_csv(file.read(), file.where, columns), file.where)
    try:
        return list(io.StringIO(data.decode("utf-8-sig"), newline=None))
    except UnicodeDecodeError:
        raise GaitbenchError(f'{file.where} is not UTF-8 text. Save it as "CSV UTF-8".') from None


def _find_header(
    file: File, required: tuple[str, str], instead: Sequence[str], lines: list[str]
) -> tuple[int, str]:
    if found := find_header(lines, _choices(required, instead)):
        return found
    first = next((line.strip() for line in lines if line.strip()), "")
    raise GaitbenchError(
        f"{file.where} has no header with the columns `{'` and `'.join(required)}`. It starts with "
        f"{first[:80]!r}. Put a line such as {','.join(required)},role above the rows."
    )


def _header_problems(header: list[str]) -> Iterator[str]:
    for name, count in Counter(filter(None, header)).items():
        if count > 1:
            yield f"there are {count} columns named `{name}`. Rename or remove the others"
        if name in MEASURED:
            yield f"gaitbench fills a column named `{name}` itself. Rename yours"
        if name.startswith(INPUT):
            yield from input_name_problems(name.removeprefix(INPUT))
