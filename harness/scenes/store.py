"""Reading the scene data sets that were added. They share the shelf with walk data sets."""

from collections.abc import Sequence

import pandas as pd

from ..data import shelf
from ..data.info import Info
from ..data.store import dataset_info
from ..errors import GaitbenchError
from .annotations import COLUMNS
from .clips import StoredClip

ITEMS, TRUTH, MEDIA = "items.parquet", "truth.parquet", "media"


class SceneSet:
    """Stored images or clips, with their truth.

    Attributes:
        items: A row for each. Beside the columns of `Scenes.items` it has `walkers`, the most
            people in a frame, and `annotated` (see `frames`). Where the source has them, `role`,
            `view`, `camera`, `condition` and `subject` are text, and "" if unknown.
    """

    def __init__(self, name: str, info: Info) -> None:
        self.name, self.info = name, info
        edition = shelf.folder(name) / info.edition
        self._media = edition / MEDIA
        self.items = pd.read_parquet(edition / ITEMS)
        self._truth = pd.read_parquet(edition / TRUTH).astype(COLUMNS)
        described = self.items[["digest", "frames", "height", "width"]].itertuples(False, None)
        self._clips = list(zip(described, self.items.pop("video").tolist(), strict=True))

    def __repr__(self) -> str:
        return f"<SceneSet {self.name}: {len(self.items):,} items, {self.info.frames:,} frames>"

    def clip(self, row: int) -> StoredClip:
        (digest, frames, height, width), is_video = self._clips[row]
        return StoredClip(digest, frames, height, width, str(self._media / digest), is_video)

    def truth(self, rows: Sequence[int]) -> pd.DataFrame:
        """Return the annotations of those rows of `items`, in the order of the rows' numbers."""
        return self._truth[self._truth["item"].isin(rows)].reset_index(drop=True)


def is_scene_set(name: str) -> bool:
    """Say whether a data set of this name is stored, and holds scenes."""
    info = shelf.read_info(name)
    return info is not None and (shelf.folder(name) / info.edition / MEDIA).is_dir()


def open_scenes(name: str) -> SceneSet:
    """Open a stored scene data set."""
    dataset_info(name)  # so that a wrong name leaves no lock file
    with shelf.steady(name):
        if not is_scene_set(name):
            raise GaitbenchError(
                f"The data set {name} holds no annotated scenes. "
                "Name one that does, or add one with `gaitbench data add PATH`."
            )
        try:
            return SceneSet(name, dataset_info(name))
        except (OSError, ValueError, KeyError):
            raise shelf.damaged(name) from None
