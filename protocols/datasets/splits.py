"""Splits that are published as lists, read from the user's own copy of the file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...harness.data.recordings import LABELS, Recording
from ...harness.errors import GaitbenchError
from ...harness.files.folders import File, file_at
from ...harness.files.tree import Tree


class _Lists(BaseModel):
    """A split file, in OpenGait's form."""

    train: set[str] = Field(alias="TRAIN_SET")
    test: set[str] = Field(alias="TEST_SET")
    probes: set[str] = Field(set(), alias="PROBE_SET")


class SplitTable(BaseModel):
    """The `[split]` table of a data set's TOML file.

    The split file gives each walk a `split`: train, test, or empty for a subject that it omits.

    Attributes:
        file: The split file's name. It is looked for in the data, unless `--split` gives a path.
        probes: Whether the file also lists the probes. Each walk then gets a `role` too.
    """

    model_config = ConfigDict(extra="forbid")

    file: str
    probes: bool = False

    def label_table(self, walks: pd.DataFrame, path: str | Path) -> pd.DataFrame:
        """Return a table of labels with the split's columns."""
        return walks.assign(**self._columns(walks, file_at(Path(path).expanduser())))

    def label_recordings(
        self, recordings: list[Recording], tree: Tree, path: str | Path | None
    ) -> list[Recording]:
        """Label recordings from the file at `path`, or else from the one that the tree holds."""
        file = tree.file_named(self.file) if path is None else file_at(Path(path).expanduser())
        if file is None:
            tree.remarks.append("It has no split file, which its main protocol needs. See --split.")
            return recordings
        walks = pd.DataFrame([walk.key for walk in recordings], columns=list(LABELS))
        columns = self._columns(walks, file)
        tree.remarks.append(f"The split was read from {file.where}.")
        if unlisted := walks["subject"][np.array(columns["split"]) == ""].nunique():
            tree.remarks.append(f"It leaves out {unlisted:,} of the subjects.")
        return [
            replace(walk, labels={**walk.labels, **{name: c[row] for name, c in columns.items()}})
            for row, walk in enumerate(recordings)
        ]

    def _columns(self, walks: pd.DataFrame, file: File) -> dict[str, list[str]]:
        lists = _read(file)
        side = dict.fromkeys(lists.train, "train") | dict.fromkeys(lists.test, "test")
        split = [side.get(subject, "") for subject in walks["subject"]]
        if not any(split):
            raise GaitbenchError(
                f"{file.where} lists none of these subjects, such as {walks['subject'].iloc[0]!r}. "
                f"Give this data set's {self.file}, with the subjects spelt as in the data."
            )
        if not self.probes:
            return {"split": split}
        if not lists.probes:
            raise GaitbenchError(f"{file.where} has no PROBE_SET. Give the published {self.file}.")
        tested = np.where(_are_probes(walks, lists), "probe", "gallery").tolist()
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


def _are_probes(walks: pd.DataFrame, lists: _Lists) -> list[bool]:
    # A probe is SUBJECT-CAMERA-SEQUENCE. As a set, it fits whichever columns hold those labels.
    listed = {frozenset(name.split("-")) for name in lists.probes}
    keys = walks[list(LABELS)].itertuples(index=False)
    return [frozenset(filter(None, key)) in listed for key in keys]
