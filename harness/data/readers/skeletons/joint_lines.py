"""3D joints as text, with a line such as `Head;-0.03;0.80;2.59` for each joint of each frame.

The Kinect Gait Biometry Dataset (KGBD) is written like this.
"""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ....arrays import Floats
from ....errors import GaitbenchError
from ....files.folders import File

_COLUMNS = {"name": pa.string(), **dict.fromkeys("xyz", pa.float32())}
_SEPARATORS = (b";", b"\t", b"|", b",", b" ")
_NUMBER = re.compile(rb'[ "]*[-+.\d][-+.,\deE]*[ "]*')
_HEAD_BYTES = 4096
# Kinect's names for the joints that 2D poses also have.
_USUAL_NAMES = {"shoulder_center": "neck", "hip_center": "mid_hip", "hip_centro": "mid_hip"}


def read_joint_lines(file: File) -> tuple[Floats, tuple[str, ...]]:
    """Return float32 `[frames, joints, 3]`, and the names of the joints."""
    if not (data := file.read()).strip():
        return np.zeros((0, 0, 3), np.float32), ()
    table = _table(data, file.where)
    names = table["name"].combine_chunks().dictionary_encode()
    order, count = names.indices.to_numpy(), len(names.dictionary)
    wrong = np.flatnonzero(order != np.arange(len(order)) % count)
    if len(wrong) or len(order) % count:
        frame = (wrong[0] if len(wrong) else len(order)) // count + 1
        raise GaitbenchError(
            f"Frame {frame} of {file.where} doesn't list the file's {count} joints once each and "
            "in order. Correct or delete that frame, and add the data again."
        )
    values = np.stack([table[axis].to_numpy() for axis in "xyz"], axis=1).reshape(-1, count, 3)
    return values, tuple(map(_usual_name, names.dictionary.to_pylist()))


def _table(data: bytes, where: str) -> Any:
    """Parse the lines from the first joint on. Any lines above it are a title or a header."""
    line, separator = _first_joint(data, where)
    data = data[data.index(line) :].decode(errors="replace").encode()
    if separator != b",":
        data = data.replace(b",", b".")  # It can only be a decimal comma.
    empty = [""] if line.rstrip(b" ").endswith(separator) else []
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=[*_COLUMNS, *empty], use_threads=False),
            csv.ParseOptions(
                delimiter=separator.decode(),
                invalid_row_handler=lambda row: "error" if row.text.strip() else "skip",
            ),
            csv.ConvertOptions(column_types=_COLUMNS),
        )
    except pa.ArrowInvalid as error:
        raise GaitbenchError(
            f"{where} has a line that is not a joint's name with its x, y and z "
            f"({str(error)[:200]}). Correct that line, and add the data again."
        ) from None
    names = pc.utf8_trim_whitespace(table["name"])
    return table.set_column(0, "name", names).filter(pc.not_equal(names, ""))


def _first_joint(data: bytes, where: str) -> tuple[bytes, bytes]:
    """Return the first line that has a name and three numbers, and its separator."""
    for line in data[:_HEAD_BYTES].splitlines():
        for separator in _SEPARATORS:
            name, *cells = line.split(separator)
            numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)
            if name.strip() and len(cells) >= 3 and numbers >= 2:  # One may be what is wrong.
                return line, separator
    raise GaitbenchError(
        f"{where} has no 3D joints. Give UTF-8 text with a line of name;x;y;z for each joint."
    )


def _usual_name(name: str) -> str:
    """Spell `Knee-Left` and `KneeLeft` as `left_knee`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-\s]+", "_", name).lower()
    return _USUAL_NAMES.get(words) or re.sub(r"^(.+)_(left|right)$", r"\2_\1", words)
