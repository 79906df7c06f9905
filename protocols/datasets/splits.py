"""Splits that are published as lists, read from the user's own copy of the file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...harness.arrays import Bools
from ...harness.data.recordings import LABELS, Recording
from ...harness.errors import GaitbenchError
from ...harness.files.folders import File, file_at
from ...harness.files.tree import Tree
from ...harness.natural_sort import natural_key


class _Lists(BaseModel):
    """A split file, in OpenGait's form."""

    train: set[str] = Field(alias="TRAIN_SET")
    test: set[str] = Field(alias="TEST_SET")
    probes: set[str] = Field(set(), alias="PROBE_SET")
    gallery: set[str] = Field(set(), alias="GALLERY_SET")


class SplitTable(BaseModel):
    """The `[split]` table of a data set's TOML file.

    The split file gives each walk a `split`: train, test, or empty for a subject that it omits.
    With `probes` or `gallery`, each walk gets a `role` too.

    Attributes:
        file: A name to look for in the data, unless `--split` gives the split file's path.
        probes: Whether the file lists the probes. The other test walks are the gallery.
        gallery: Whether the file lists the gallery. The other test walks are the probes. With both
            keys, the file may list either. If it has neither, first conditions are enrolled.
    """

    model_config = ConfigDict(extra="forbid")

    file: str = ""
    probes: bool = False
    gallery: bool = False

    def label_table(self, walks: pd.DataFrame, path: str | Path) -> pd.DataFrame:
        """Return a table of labels with the split's columns."""
        return walks.assign(**self._columns(walks, file_at(Path(path).expanduser()), []))

    def label_recordings(
        self, recordings: list[Recording], tree: Tree, path: str | Path | None
    ) -> list[Recording]:
        """Label recordings from the file at `path`, or else from the one that the tree holds."""
        file = tree.file_named(self.file) if path is None else file_at(Path(path).expanduser())
        if file is None:
            tree.remarks.append("It has no split file, which its main protocol needs. See --split.")
            return recordings
        walks = pd.DataFrame([walk.key for walk in recordings], columns=list(LABELS))
        tree.remarks.append(f"The split was read from {file.where}.")
        columns = self._columns(walks, file, tree.remarks)
        return [
            replace(walk, labels={**walk.labels, **{name: c[row] for name, c in columns.items()}})
            for row, walk in enumerate(recordings)
        ]

    def _columns(self, walks: pd.DataFrame, file: File, remarks: list[str]) -> dict[str, list[str]]:
        lists = _read(file)
        side = dict.fromkeys(lists.train, "train") | dict.fromkeys(lists.test, "test")
        split = [side.get(subject, "") for subject in walks["subject"]]
        if not any(split):
            raise GaitbenchError(
                f"{file.where} lists none of these subjects, such as {walks['subject'].iloc[0]!r}. "
                "Give this data set's split file, with the subjects spelt as in the data."
            )
        if unlisted := len(set(walks["subject"]) - side.keys()):
            remarks.append(f"It leaves out {unlisted:,} of the subjects.")
        if not (self.probes or self.gallery):
            return {"split": split}
        tested = np.where(
            self._are_probes(walks, lists, file, remarks), "probe", "gallery"
        ).tolist()
        roles = [role if side == "test" else side for side, role in zip(split, tested, strict=True)]
        return {"split": split, "role": roles}

    def _are_probes(
        self, walks: pd.DataFrame, lists: _Lists, file: File, remarks: list[str]
    ) -> Bools:
        if self.probes and lists.probes:
            return _listed(walks, lists.probes, "probes", remarks)
        if self.gallery and lists.gallery:
            return ~_listed(walks, lists.gallery, "gallery walks", remarks)
        if not (self.probes and self.gallery):
            key = "PROBE_SET" if self.probes else "GALLERY_SET"
            raise GaitbenchError(f"{file.where} has no {key}. Give the published split file.")
        # Where everyone has one condition, such as "walk", the views tell the walks apart.
        label = "condition" if walks.groupby("subject")["condition"].nunique().max() > 1 else "view"
        remarks.append(
            f"It has no PROBE_SET or GALLERY_SET, so each test subject's first {label}, by name, "
            "is the gallery. Their other walks are the probes."
        )
        first = walks.groupby("subject")[label].transform(lambda own: min(own, key=natural_key))
        return np.asarray(walks[label] != first)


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


def _listed(walks: pd.DataFrame, names: set[str], noun: str, remarks: list[str]) -> Bools:
    """Tell which walks are in a list of OpenGait's names, which are LABEL-TYPE-VIEW."""
    listed, missing = np.zeros(len(walks), bool), set(names)
    # Gait3D's type is our view and its view our run. In CASIA-B, the run comes first.
    for order in (LABELS, ("subject", "condition", "view", "run")):
        ours = ["-".join(filter(None, key)) for key in walks[list(order)].to_numpy().tolist()]
        listed |= [name in names for name in ours]
        missing -= set(ours)
    if missing:
        remarks.append(
            f"The data lacks {len(missing):,} of its {len(names):,} {noun}, such as {min(missing)}."
        )
    return listed
