"""Splits that are published as lists, read from the user's own copy of the file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field, ValidationError

from ...harness.data.recordings import LABELS, Recording
from ...harness.errors import GaitbenchError
from ...harness.files.folders import File, file_at
from ...harness.files.tree import Tree

LISTED = ("gait3d", "ou-isir-b", "sustech1k")
"""The layouts that have such a split. In the data, its file is named for the layout."""

_LISTS_PROBES = "gait3d"


class _Lists(BaseModel):
    train: set[str] = Field(alias="TRAIN_SET")
    test: set[str] = Field(alias="TEST_SET")
    probes: set[str] = Field(set(), alias="PROBE_SET")


def with_split(layout: str, walks: pd.DataFrame, split_path: str | Path) -> pd.DataFrame:
    """Return a table of labels with the columns that the layout's protocols select on.

    `split` is train or test, or empty for a subject that the file doesn't list. Gait3D also gets
    a `role`: train, gallery or probe.
    """
    return walks.assign(**_columns(layout, walks, file_at(Path(split_path).expanduser())))


def split_recordings(
    layout: str, recordings: list[Recording], tree: Tree, split_path: str | Path | None
) -> list[Recording]:
    """Label recordings from the split file that was given, or else from one that the tree holds."""
    if split_path is not None:
        file: File | None = file_at(Path(split_path).expanduser())
    elif layout in LISTED:
        file = tree.file_named(f"{layout}.json")
    else:
        return recordings
    if file is None:
        tree.remarks.append("It has no split file, which its main protocol needs. See --split.")
        return recordings
    walks = pd.DataFrame([walk.key for walk in recordings], columns=list(LABELS))
    columns = _columns(layout, walks, file)
    tree.remarks.append(f"The split was read from {file.where}.")
    if unlisted := walks["subject"][np.array(columns["split"]) == ""].nunique():
        tree.remarks.append(f"It leaves out {unlisted:,} of the subjects.")
    return [
        replace(walk, labels={**walk.labels, **{name: c[row] for name, c in columns.items()}})
        for row, walk in enumerate(recordings)
    ]


def _columns(layout: str, walks: pd.DataFrame, file: File) -> dict[str, list[str]]:
    if layout not in LISTED:
        raise GaitbenchError(
            f"{layout} takes no split file: only {', '.join(LISTED)} do. Leave out --split. "
            "For a split of your own, write a protocol file and pass it with -p."
        )
    lists = _read(file)
    side = dict.fromkeys(lists.train, "train") | dict.fromkeys(lists.test, "test")
    split = [side.get(subject, "") for subject in walks["subject"]]
    if not any(split):
        raise GaitbenchError(
            f"{file.where} lists none of these subjects, such as {walks['subject'].iloc[0]!r}. "
            f"Give the split file of {layout}, with the subjects spelt as in the data."
        )
    if layout != _LISTS_PROBES:
        return {"split": split}
    tested = np.where(_probes(walks, lists, file), "probe", "gallery").tolist()
    roles = [role if side == "test" else side for side, role in zip(split, tested, strict=True)]
    return {"split": split, "role": roles}


def _read(file: File) -> _Lists:
    if not Path(file.path).is_file():
        raise GaitbenchError(f"There is no split file at {file.where}. Check the path.")
    try:
        lists = _Lists.model_validate_json(file.read().decode("utf-8-sig"))
    except (ValidationError, UnicodeDecodeError):
        raise GaitbenchError(
            f"{file.where} is no split file. Give JSON in UTF-8 that lists subjects as text, "
            'such as {"TRAIN_SET": ["0001", "0002"], "TEST_SET": ["0003"]}.'
        ) from None
    if both := lists.train & lists.test:
        raise GaitbenchError(
            f"{file.where} lists {min(both)} for both training and testing. Take it out of one."
        )
    return lists


def _probes(walks: pd.DataFrame, lists: _Lists, file: File) -> list[bool]:
    if not lists.probes:
        raise GaitbenchError(f"{file.where} has no PROBE_SET. Give Gait3D's own Gait3D.json.")
    # A probe is SUBJECT-CAMERA-SEQUENCE. As a set, it fits whichever columns hold those labels.
    listed = {frozenset(name.split("-")) for name in lists.probes}
    keys = walks[list(LABELS)].itertuples(index=False)
    return [frozenset(filter(None, key)) in listed for key in keys]
