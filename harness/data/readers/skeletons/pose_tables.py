"""GaitGraph's CSV files, which hold many walks: a row for each image, and columns for each joint.

The file of CASIA-B has a million rows. So it is only indexed when walks are looked for, and each
walk's rows are read when that walk is packed.
"""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ....errors import GaitbenchError
from ....files import limits
from ....files.csv_table import find_header, plain_label
from ....files.folders import File
from ...modalities.skeletons.joints import Joints, joints_named
from .pose_formats import People, image_number

_IMAGE = "image_name"
_AXES = ("x", "y", "conf")


@dataclass(frozen=True)
class PoseTable:
    """A file's header. `start` is the place of its first row, in bytes."""

    file: File
    separator: str
    columns: tuple[str, ...]
    start: int

    def joints(self) -> Joints:
        return joints_named([name[:-2] for name in self.columns if name.endswith("_x")])

    def rows(self) -> Iterator[tuple[str, int, int]]:
        """Yield the folder in each row's image name, and the row's first and last byte."""
        file, column, end = self.file, self.columns.index(_IMAGE), self.start
        # In Latin-1, each character is one byte.
        with Path(file.path).open(encoding="latin-1", newline="") as stream:
            stream.seek(file.offset + end)
            while end != file.size and (line := stream.readline(self._most_bytes(end))):
                start, end = end, end + len(line)
                cells = line.split(self.separator, column + 1)
                image = cells[column].strip().strip('"') if column < len(cells) else ""
                if image.lower() != _IMAGE and line.strip(f'{self.separator} "\r\n'):
                    yield image.replace("\\", "/").rpartition("/")[0], start, end

    def walks(self) -> dict[str, "TableRows"]:
        """Return the rows of each folder of images."""
        walks: dict[str, TableRows] = {}
        for folder, start, end in self.rows():
            if folder not in walks:
                walks[folder] = TableRows(self, f"{self.file.where} ({folder or 'all rows'})")
            spans = walks[folder].spans
            spans.append((spans.pop()[0] if spans and spans[-1][1] == start else start, end))
        return walks

    def _most_bytes(self, start: int) -> int:
        left = limits.LINE_BYTES if self.file.size is None else self.file.size - start
        return min(left, limits.LINE_BYTES)


@dataclass(frozen=True)
class TableRows:
    """One walk's rows, as the first and last byte of each run of them."""

    table: PoseTable
    where: str
    spans: list[tuple[int, int]] = field(default_factory=list)

    def frames(self) -> dict[int, People]:
        """Return the people in each image. An empty cell is a joint that was not found."""
        table, columns = self.table, self.table.columns
        wanted = [f"{joint}_{axis}" for joint in table.joints().names for axis in _AXES]
        if missing := [name for name in wanted if name not in columns]:
            raise GaitbenchError(f"{table.file.where} has no column `{missing[0]}`. Add it.")
        places, image = [columns.index(name) for name in wanted], columns.index(_IMAGE)
        frames: defaultdict[int, People] = defaultdict(list)
        for cells in self._cells():
            people = frames[image_number(cells[image], self.where)]
            if sum(map(bool, cells)) == 1:
                continue
            try:
                if any(cells[len(columns) :]):
                    raise ValueError
                numbers = [float(cells[at].replace(",", ".") or "nan") for at in places]
            except (ValueError, IndexError):
                raise GaitbenchError(
                    f"In {table.file.where}, the row of {cells[image]} doesn't have one number for "
                    "each column. Correct or delete that row, and add the data again."
                ) from None
            people.append(np.reshape(numbers, (-1, 3)))
        return frames

    def _cells(self) -> Iterator[list[str]]:
        file = self.table.file
        for start, end in self.spans:
            data = file._replace(offset=file.offset + start, size=end - start).read()
            for line in data.splitlines():
                yield _cells(line.decode(errors="replace"), self.table.separator)


def pose_table(file: File) -> PoseTable | None:
    """Return a file's header, if it has an `image_name` column and columns such as `nose_x`."""
    head = file.head(2**14).decode("latin-1")
    lines = list(io.StringIO(head, newline=""))
    texts = [line.encode("latin-1").decode("utf-8-sig", "replace") for line in lines]
    if not (found := find_header(texts, [{_IMAGE}, {"*_x"}])):
        return None
    index, separator = found
    names = (plain_label(name).lower() for name in _cells(texts[index], separator))
    columns = tuple(re.sub(r"\s", "_", name) for name in names)
    if _IMAGE not in columns or "subject" in columns:
        return None
    return PoseTable(file, separator, columns, sum(map(len, lines[: index + 1])))


def _cells(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        (cells,) = csv.reader([line], delimiter=separator, skipinitialspace=True)
        return [cell.strip() for cell in cells]
    return line.split(separator)
