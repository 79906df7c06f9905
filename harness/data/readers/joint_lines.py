"""3D joints as text, with a line such as `Head;-0.03;0.80;2.59` for each joint of each frame.

The Kinect Gait Biometry Dataset (KGBD) is written like this.
"""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ...arrays import Floats
from ...errors import GaitbenchError
from ...files.folders import File

_COLUMNS = {"name": pa.string(), **dict.fromkeys("xyz", pa.float32())}
# The start of a line, a name, and then two numbers that each have a separator on both sides.
_FIRST_JOINT = re.compile(
    rb"(?<![^\r\n])[^\r\n;,\t|]+?(?P<separator>[;,\t| ])"
    rb'(?: ?"?[-+.\d][-+.,\deE]{0,30}"? ?(?P=separator)){2}'
)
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
    if not (first := _FIRST_JOINT.search(data[:_HEAD_BYTES])):
        raise GaitbenchError(
            f"{where} has no 3D joints. Give UTF-8 text with a line of name;x;y;z for each joint."
        )
    separator, data = first["separator"], data[first.start() :]
    if separator != b",":
        data = data.replace(b",", b".")  # It can only be a decimal comma.
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(column_names=list(_COLUMNS), use_threads=False),
            csv.ParseOptions(delimiter=separator.decode()),
            csv.ConvertOptions(column_types=_COLUMNS),
        )
    except pa.ArrowInvalid as error:
        raise GaitbenchError(
            f"{where} has a line that is not a joint's name with its x, y and z "
            f"({str(error)[:200]}). Correct that line, and add the data again."
        ) from None
    return table.filter(pc.not_equal(table["name"], ""))


def _usual_name(name: str) -> str:
    """Spell `Knee-Left` and `KneeLeft` as `left_knee`."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[-\s]+", "_", name.strip()).lower()
    return _USUAL_NAMES.get(words) or re.sub(r"^(.+)_(left|right)$", r"\2_\1", words)
