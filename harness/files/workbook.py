"""Reading the table in an Excel workbook as CSV text, with each cell as the user sees it."""

import csv
import datetime
import io
import re
import warnings
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager
from itertools import islice
from typing import Any

from ..errors import GaitbenchError
from . import limits
from .csv_table import HEADER_WITHIN, find_header
from .safe_zip import SafeZip, TooLargeError

# openpyxl's streaming reader shows neither of these. Both would read as empty cells.
_MERGED = re.compile(rb'<mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]{1,3}(\d{1,7})"')
_NOT_COMPUTED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
# A format such as 000 or "S"00, which shows the number 7 as 007 or S07.
_PADDED = re.compile(r'((?:"[^"]*"|\\.)*)(0+)')


def as_csv(data: bytes, where: str, required: Sequence[Set[str]]) -> bytes:
    """Return the sheet of an `.xlsx` file that has a header, as CSV. Other data is unchanged.

    `required` is as for `csv_table.has_columns`. Each row keeps its number, as a line.
    """
    if not data.startswith(b"PK\3\4"):
        return data
    with _visible_sheets(data, where) as (sheets, parts):
        tables = [sheet for sheet in sheets if find_header(_top_lines(sheet), required)]
        if len(tables) > 1:
            raise GaitbenchError(
                f"{where} has a table on several sheets: {', '.join(s.title for s in tables)}. "
                "Put all the rows on one sheet, and hide or delete the others."
            )
        sheet = (tables or sheets)[0]  # The caller says which header it lacks.
        xml = parts.read(sheet._worksheet_path)
        if formula := _NOT_COMPUTED.search(xml):
            raise GaitbenchError(
                f"{where}: the formula in cell {formula[1].decode()} has no saved value. "
                "Open the file in a spreadsheet program, and save it again."
            )
        return "".join(_lines(_filled(_rows(sheet, where), xml))).encode(errors="replace")


def top_as_csv(data: bytes, where: str) -> bytes:
    """Return the first rows of all the sheets of an `.xlsx` file, to look for a header in."""
    with _visible_sheets(data, where) as (sheets, _):
        return "".join(line for s in sheets for line in _top_lines(s)).encode(errors="replace")


@contextmanager
def _visible_sheets(data: bytes, where: str) -> Iterator[tuple[list[Any], SafeZip]]:
    import openpyxl

    most_bytes = min(limits.FILE_BYTES, 2**20 + limits.WORKBOOK_EXPANSION * len(data))
    try:
        with SafeZip(io.BytesIO(data), most_bytes) as parts, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They are about styles that openpyxl would not save.
            parts.check_size(parts.sizes)
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets: list[Any] = [each for each in book.worksheets if each.sheet_state == "visible"]
            for sheet in sheets:
                sheet.reset_dimensions()  # Some programs declare too few rows.
            yield sheets, parts
    except GaitbenchError:
        raise
    except TooLargeError:
        raise GaitbenchError(f'{where} is too large a workbook. Save it as "CSV UTF-8".') from None
    except Exception:  # Each part of a workbook fails in its own way.
        raise GaitbenchError(
            f'{where} is a damaged workbook, or another kind of zip. Save it as "CSV UTF-8".'
        ) from None


def _top_lines(sheet: Any) -> list[str]:
    rows = islice(sheet.iter_rows(max_col=limits.COLUMNS), HEADER_WITHIN)
    return list(_lines([_shown(cell) for cell in row] for row in rows))


def _rows(sheet: Any, where: str) -> Iterator[list[str]]:
    cells = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        if (cells := cells + len(row)) > limits.WORKBOOK_CELLS or number > limits.WORKBOOK_ROWS:
            raise TooLargeError
        if error := next((cell for cell in row if cell.data_type == "e"), None):
            raise GaitbenchError(f"{where}: cell {error.coordinate} is {error.value}. Fix it.")
        yield [_shown(cell) for cell in row]


def _filled(rows: Iterator[list[str]], xml: bytes) -> Iterator[list[str]]:
    """Repeat a cell that is merged down a column in each of its rows."""
    from openpyxl.utils import column_index_from_string

    starting: dict[int, list[tuple[int, int]]] = {}
    for column, first, last in _MERGED.findall(xml):
        index = column_index_from_string(column.decode()) - 1
        if index < limits.COLUMNS:
            starting.setdefault(int(first), []).append((index, int(last)))
    merged: dict[int, tuple[int, str]] = {}
    for number, row in enumerate(rows, 1):
        merged = {index: held for index, held in merged.items() if held[0] >= number}
        for index, (_, text) in merged.items() if any(row) else ():
            row.extend([""] * (index + 1 - len(row)))
            row[index] = text
        merged |= {at: (last, row[at]) for at, last in starting.get(number, ()) if at < len(row)}
        yield row


def _lines(rows: Iterator[list[str]]) -> Iterator[str]:
    size = 0
    for row in rows:
        if (size := size + sum(map(len, row))) > limits.FILE_BYTES:  # One text can fill all cells.
            raise TooLargeError
        csv.writer(line := io.StringIO(), lineterminator="\n").writerow(row)
        yield line.getvalue()


def _shown(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int | float) and float(value).is_integer():
        padded = _PADDED.fullmatch(cell.number_format)
        prefix, zeros = padded.groups() if padded else ("", "")
        return re.sub(r'["\\]', "", prefix) + str(int(value)).zfill(len(zeros))
    return " ".join(str(value).splitlines())
