"""MOTChallenge's text files: frame, id, left, top, width, height, confidence, and more."""

import re
from array import array
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from ...arrays import Bools, Floats
from ...errors import GaitbenchError
from ...files.folders import File, Folder, folder_at
from ...files.limits import BOXES_A_FRAME
from .. import annotations
from .documents import FARTHEST, as_file, read_lines

_FIELDS = "frame, id, left, top, width, height"
_PEDESTRIAN, _LAST_CLASS = 1, 13
_DISTRACTORS = {"person on vehicle": 2, "static person": 7, "distractor": 8, "reflection": 12}
_NON_MOTORISED_VEHICLE = 6  # a distractor in MOT20 alone
_SEQUENCE_NAME = re.compile(rb"(?i)\bname *= *[\"']?(\w[^\r\n]*)")


def read_mot(path: str | Path | File, *, truth: bool, folder: Folder | None = None) -> pd.DataFrame:
    """Return one sequence's truth or tracks, as item 0, with frames and pixels counted from 0.

    The seventh field is a track's score. In truth it is a flag, and as in TrackEval a box that is
    flagged 0 or is no pedestrian is `IGNORED`, unless its class is a distractor's: that is a crowd.
    `folder` holds the file, and is needed only in an archive.
    """
    file = as_file(path)
    lines, fields, *columns = _parse(file).T
    frame, identity, x, y, width, height, confidence, classes, visibility = columns

    def refuse(faulty: Bools, cause: str) -> None:
        if faulty.any():
            raise GaitbenchError(f"{file.where}, line {int(lines[faulty][0])}: {cause}.")

    sane = np.asarray((np.abs(columns[:-1]) < FARTHEST).all(axis=0))
    refuse(~sane, "a number is NaN or far too large. Fix it")
    refuse((frame % 1 != 0) | (identity % 1 != 0), f"give a whole frame and id, as in {_FIELDS}")
    refuse(frame < 1, "MOTChallenge counts frames from 1. Add 1 to every frame number")
    refuse((width < 0) | (height < 0), f"the box has a negative size. Give {_FIELDS}")
    repeated = pd.MultiIndex.from_arrays([frame, identity]).duplicated()
    refuse(repeated, "this frame already has a box with this id. Give each track its own id")
    crowded = pd.Series(frame).groupby(frame).cumcount().to_numpy() >= BOXES_A_FRAME
    refuse(crowded, f"this frame is over the limit of {BOXES_A_FRAME:,} boxes. Give {_FIELDS}")
    given = pd.DataFrame({"x": x - 1, "y": y - 1, "width": width, "height": height})
    given = given.assign(frame=frame - 1, identity=identity.astype(np.int64).astype(str))
    if not truth:
        return annotations.table(given.assign(score=confidence))
    if not len(given):
        raise GaitbenchError(f"{file.where} holds no boxes. Give the sequence's gt.txt.")
    folder = folder or folder_at(Path(file.path).absolute().parent)
    if named := _named_classes(folder):
        refuse(~np.isin(classes, [*named, -1]), "labels.txt has no line for its class. Add one")
        classes = pd.Series(classes).replace(named).to_numpy()
    known = np.isin(classes, np.arange(_PEDESTRIAN, _LAST_CLASS + 1))
    # MOT15 has ten fields and no classes: its eighth is a position in the world, or -1.
    refuse(~known & (classes != -1) & (fields < 10), f"give a class from 1 to {_LAST_CLASS}")
    if not known.all() and (fields >= 10).any():
        classes = np.full_like(classes, -1)
    extra = [_NON_MOTORISED_VEHICLE] if _is_mot20(sequence_folder(folder)) else []
    crowd = np.isin(classes, [*_DISTRACTORS.values(), *extra])
    wanted = np.isin(classes, [_PEDESTRIAN, -1]) & (np.trunc(confidence) != 0)
    label = np.where(wanted | crowd, annotations.PERSON, annotations.IGNORED)
    # A tool that doesn't measure visibility may write 0 for everyone.
    hidden = (fields == 9) & (visibility == 0) & (visibility > 0).any()
    return annotations.table(given.assign(label=label, crowd=crowd, hidden=hidden))


def sequence_folder(folder: Folder) -> Folder:
    """Return the folder of a sequence, given the folder of its `gt.txt`."""
    return folder.parent if folder.name.lower() == "gt" and folder.parent else folder


def _is_mot20(sequence: Folder) -> bool:
    """Tell by the name in `seqinfo.ini`. Only without one does the folder's own name count."""
    info = sequence.file("seqinfo.ini")
    listed = _SEQUENCE_NAME.search(info.read()) if info else None
    name = listed[1].decode(errors="replace") if listed else sequence.name
    return bool(re.match(r"(?i)MOT20-\d", name))


def _named_classes(folder: Folder) -> dict[int, int]:
    """Return MOTChallenge's class for each line of CVAT's `labels.txt`, if that names people."""
    file = folder.file("labels.txt")
    lines = filter(str.strip, read_lines(file) if file else [])
    names = [annotations.as_label(line).lower() for line in lines]
    if annotations.PERSON not in names:
        return {}
    known = _DISTRACTORS | {annotations.PERSON: _PEDESTRIAN}
    return {number: known.get(name, _LAST_CLASS) for number, name in enumerate(names, 1)}


def _parse(file: File) -> Floats:
    """Return `[boxes, 11]`: the line's number, how many fields it has, and the first nine."""
    numbers = array("d")
    for number, line in enumerate(read_lines(file), 1):
        if not (line := line.strip().rstrip(',;" \t')):  # Spreadsheets add empty columns.
            continue
        fields = line.split(";" if ";" in line else "," if "," in line else None)
        values: list[float] = []
        with suppress(ValueError):
            for field in fields[:9]:
                values.append(float(field.strip(' "')))
        if len(values) < max(6, len(fields[:8])):
            raise GaitbenchError(f"{file.where}, line {number}: {_fault(line, fields, values)}.")
        numbers.extend([number, len(fields), *values, *[1, -1, -1][len(values) - 6 :]])
    return np.array(numbers).reshape(-1, 11)


def _fault(line: str, fields: list[str], read: list[float]) -> str:
    if read and len(read) < len(fields):
        return (
            f"field {len(read) + 1} is {fields[len(read)][:20]!r}, which is no plain number. "
            "Write it like -1234.5, with a decimal point and no thousands separator"
        )
    return (
        f"{line[:60]!r} is no MOTChallenge box. Give six or more numbers between commas "
        f"({_FIELDS}), and no header"
    )
