import datetime
import io
import zipfile

import openpyxl
import pytest

from gaitbench.harness.errors import GaitbenchError
from gaitbench.harness.files.workbook import as_csv
from gaitbench.protocols.datasets import add
from tests.harness.data.trees import content, figure, walk_files, write, zipped

HEADER = ["path", "subject"]


def workbook(*sheets, change=lambda book: None):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"sheet {number}")
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(buffer)
    return buffer.getvalue()


def lines(data):
    return as_csv(data, "m.xlsx", [{"path"}, {"subject"}]).decode().splitlines()


def with_sheet_changed(data, old, new):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    name = "xl/worksheets/sheet1.xml"
    assert old in parts[name]
    return zipped(parts | {name: parts[name].replace(old, new)})


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        ("007", "@", "007"),
        (7, "000", "007"),
        (7, '"S"00', "S07"),
        (7.0, "General", "7"),
        (22.5, "General", "22.5"),
        (True, "General", "TRUE"),
        (datetime.date(2024, 2, 1), "dd/mm/yy", "2024-02-01"),
        ("two\nlines, too", "General", '"two lines, too"'),
    ],
)
def test_a_cell_is_read_as_text(value, number_format, shown):
    def set_format(book):
        book.active["B2"].number_format = number_format

    assert lines(workbook([HEADER, ["a", value]], change=set_format))[1] == f"a,{shown}"


def test_a_manifest_is_found_below_a_title_on_any_sheet_and_equals_its_csv(tmp_path):
    def merge_and_hide(book):
        book["sheet 1"].merge_cells("C4:C5")
        book["sheet 2"].sheet_state = "hidden"

    rows = [["Our walks"], [], [*HEADER, "view"], ["a", "01", "side"], ["b", 2]]
    files = {
        "manifest.xlsx": workbook([["Notes"]], rows, [HEADER], change=merge_and_hide),
        "m.csv": b"path,subject,view\na,01,side\nb,2,side",
        "wrong.xlsx": workbook([*rows, ["gone", 3]]),
    }
    lab = write(
        tmp_path / "lab", files | walk_files("a", [figure(1)]) | walk_files("b", [figure(2)])
    )
    assert content(add(lab)) == content(add(lab / "m.csv"))
    with pytest.raises(GaitbenchError, match="line 6: there is nothing at"):
        add(lab / "wrong.xlsx")


def test_rows_beyond_the_declared_size_are_read():
    data = workbook([HEADER, ["a", 1], ["b", 2]])
    assert len(lines(with_sheet_changed(data, b'ref="A1:B3"', b'ref="A1:B2"'))) == 3


PLAIN = workbook([HEADER, ["a", 1]])
REFUSED = {
    "two tables": (workbook([HEADER], [HEADER]), "several sheets: sheet 0, sheet 1"),
    "an error": (workbook([HEADER, ["a", "#N/A"]]), "cell B2 is #N/A"),
    "a formula": (workbook([HEADER, ["a", "=1+1"]]), "formula in cell B2 has no saved value"),
    "cut short": (PLAIN[:-50], "damaged"),
    "a zip bomb": (with_sheet_changed(PLAIN, b"</row>", b"</row>" + b" " * 2**21), "too large"),
    "a far row": (with_sheet_changed(PLAIN, b'<row r="2"', b'<row r="2000000000"'), "too large"),
}


@pytest.mark.parametrize(("data", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_workbook_that_could_be_misread_is_refused(data, cause, monkeypatch):
    monkeypatch.setattr("gaitbench.harness.files.limits.WORKBOOK_ROWS", 100)
    with pytest.raises(GaitbenchError, match=rf"m\.xlsx.*{cause}"):
        lines(data)
