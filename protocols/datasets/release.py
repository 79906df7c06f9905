"""Telling a copy of a published data set from a user's own tree with the same folder names."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

import pandas as pd
from pydantic import BaseModel, ConfigDict

from ...harness.data.recordings import LABELS, Recording
from ...harness.data.walk_names import walk_name
from ...harness.errors import GaitbenchError
from ...harness.files.folders import IMAGE_SUFFIXES, File, suffix_of
from ...harness.files.images import decode
from ..selection import EVERYTHING, Selection, select
from .layouts import LIKE

_SAMPLES = 16


class Difference(NamedTuple):
    """How some walks differ from a release. If it is `certain`, none of them can come from it."""

    text: str
    certain: bool

    def remark(self, layout: str) -> str:
        """Return what the user is told, with the way to overrule it."""
        text = (
            f"Its folders are named as in {layout}, but {self.text}. So it was added as your own "
            f"data. If it is a copy, give `--layout {layout}`."
        )
        if not self.certain:
            text += (
                " The leak check still takes its subjects for those of that release. If they are "
                f"other people, give `--layout {LIKE}{layout}`."
            )
        return text


class ReleaseTable(BaseModel):
    """The `[release]` table of a data set's TOML file: what is true of every copy of it.

    Attributes:
        labels: A selection that holds every walk.
        frame_size: The width and height of its frames. A copy may be smaller or cropped.
        frame_names: A pattern for the names of its frames, with the labels in braces.
        walks_per_subject: A number of walks that no subject exceeds.
    """

    model_config = ConfigDict(extra="forbid")

    labels: Selection = EVERYTHING
    frame_size: tuple[int, int] | None = None
    frame_names: str = "*"
    walks_per_subject: int | None = None

    def difference(self, walks: Sequence[Recording]) -> Difference | None:
        """Return the strongest sign that these walks are not a copy, or None if there is none."""
        walks = [walk for walk in walks if walk.length]
        table = pd.DataFrame([walk.key for walk in walks], columns=list(LABELS))
        strangers = table[~select(table, self.labels)]
        folders = [walk for walk in walks if walk.numbers]
        samples = [(walk, _frame(walk)) for walk in folders[:: len(folders) // _SAMPLES + 1]]
        larger = list(filter(None, (self._larger(file) for _, file in samples)))
        signs = []
        if larger:
            signs.append(Difference(larger[0], len(larger) == len(samples)))
        if len(strangers):
            text = f"it has a walk {walk_name(*strangers.iloc[0])}, which the release lacks"
            signs.append(Difference(text, len(strangers) == len(table)))
        if samples and not any(self._fits(file.name, walk) for walk, file in samples):
            walk, file = samples[0]
            usual = self.frame_names.format_map(walk.labels)
            signs.append(Difference(f"it has frames named {file.name}, not {usual}", False))
        most = table["subject"].value_counts().max()
        if self.walks_per_subject and most > self.walks_per_subject:
            signs.append(Difference(f"it has a subject with as many as {most:,} walks", False))
        return max(signs, key=lambda sign: sign.certain, default=None)

    def _fits(self, name: str, walk: Recording) -> bool:
        return fnmatchcase(name.lower(), self.frame_names.format_map(walk.labels).lower())

    def _larger(self, file: File) -> str | None:
        """Describe a camera's frame that is larger than the release's. A crop may be enlarged."""
        if self.frame_size is None:
            return None
        try:
            height, width = decode(file.read(), file.where).shape[:2]
        except GaitbenchError:  # It is named when its walk is read.
            return None
        usual_width, usual_height = self.frame_size
        if width <= height or (width <= usual_width and height <= usual_height):
            return None
        return f"it has frames of {width}x{height}, not {usual_width}x{usual_height}"


def _frame(walk: Recording) -> File:
    files = (file for folder in walk.folders for file in folder.files())
    return min(file for file in files if suffix_of(file.name) in IMAGE_SUFFIXES)
