"""Reading stored scene data sets. They use the same store folder as data sets of walks."""

from collections.abc import Sequence

import pandas as pd

from ...data.store import store_folder
from ...data.store.damage import ITEMS as ITEMS
from ...data.store.damage import check_rows
from ...data.store.dataset import dataset_info
from ...data.store.info import Info
from ...data.store.tables import read_table
from ...errors import GaitbenchError
from ..annotations import COLUMNS
from .clips import StoredClip

TRUTH, MEDIA = "truth.parquet", "media"


class SceneSet:
    """Stored images or clips, with their truth.

    Attributes:
        items: A row for each. Beside the columns of `Scenes.items` it has `walkers`, the most
            people in a frame, and `annotated` (see `frames`). Where the source has them, `role`,
            `view`, `camera`, `condition` and `subject` are text, and "" if unknown.
    """

    def __init__(self, name: str, info: Info) -> None:
        self.name, self.info = name, info
        edition = store_folder.folder(name) / info.edition
        self._media = edition / MEDIA
        self.items = read_table(edition / ITEMS)
        truth = read_table(edition / TRUTH)
        hidden = truth.get("hidden", False)  # Older data sets lack the column.
        self._truth = truth.assign(hidden=hidden).astype(COLUMNS)
        described = self.items[["digest", "frames", "height", "width"]].itertuples(False, None)
        self._clips = list(zip(described, self.items.pop("video").tolist(), strict=True))

    def __repr__(self) -> str:
        return f"<SceneSet {self.name}: {len(self.items):,} items, {self.info.frames:,} frames>"

    def clip(self, row: int) -> StoredClip:
        """Return an item's images or video. Its file is not read until it is decoded."""
        (digest, frames, height, width), is_video = self._clips[row]
        return StoredClip(digest, frames, height, width, str(self._media / digest), is_video)

    def check(self) -> None:
        """Read every item's file, and raise if any is damaged."""
        check_rows(range(len(self.items)), lambda row: self.clip(row).check())

    def truth(self, rows: Sequence[int]) -> pd.DataFrame:
        """Return the annotations of those rows of `items`, in the order of the rows' numbers."""
        return self._truth[self._truth["item"].isin(rows)].reset_index(drop=True)


def is_scene_set(name: str) -> bool:
    """Say whether a data set of this name is stored, and holds scenes."""
    info = store_folder.read_info(name)
    return info is not None and (store_folder.folder(name) / info.edition / MEDIA).is_dir()


def open_scenes(name: str) -> SceneSet:
    """Open a stored scene data set."""
    dataset_info(name)  # so that a wrong name leaves no lock file
    with store_folder.read_lock(name):
        if not is_scene_set(name):
            raise GaitbenchError(
                f"The data set {name} holds no annotated scenes. "
                "Name one that does, or add one with `gaitbench data add PATH`."
            )
        try:
            return SceneSet(name, dataset_info(name))
        except (OSError, ValueError, KeyError):
            raise store_folder.damaged(name) from None
