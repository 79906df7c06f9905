"""Reading the data sets that were added."""

import mmap
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import SupportsIndex

import pandas as pd

from ..errors import GaitbenchError
from . import shelf
from .info import Info
from .packed import PackedWalk

BASE_HEIGHT = 64
"""The height that is packed when data is added. Frame counts and intensities are measured at it."""

WALKS, DUPLICATES = "walks.parquet", "duplicates.parquet"
FOOTAGE = "footage.png"  # only for walks that were found in video
INDEX, FRAMES = "index.parquet", "frames.lz4"  # in a folder for each height


class Dataset:
    """A table of walks and their frames at one height. Replacing the set doesn't disturb it.

    Attributes:
        walks: A row per walk, sorted by its labels. `subject`, `condition`, `run` and `view` are
            text; `frames` is its length; `intensity` the mean of its 64x44 cut, in 0..1; `digest`
            a hash of its frames at this height; `source` where it came from.
        duplicates: Pairs of rows, `first` and `second`, where over half the frames of one are
            identical to frames of the other, and how many are `shared`.
        footage: For walks found in video, a PNG of some camera frames beside their masks.
    """

    def __init__(self, name: str, info: Info, height: int) -> None:
        self.name, self.info, self.height = name, info, height
        frames = height_folder(name, info, height)
        index = pd.read_parquet(frames / INDEX)
        self.walks = pd.read_parquet(frames.parent / WALKS).assign(digest=index["digest"])
        self.duplicates = pd.read_parquet(frames.parent / DUPLICATES)
        footage = frames.parent / FOOTAGE
        self.footage = footage.read_bytes() if footage.exists() else None
        self._index = list(index[["frames", "digest", "start", "end"]].itertuples(False, None))
        with (frames / FRAMES).open("rb") as file:
            self._frames = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if len(self._frames) != index["end"].iloc[-1]:
            raise shelf.damaged(name)

    def __repr__(self) -> str:
        return f"<Dataset {self.name}: {len(self.walks):,} walks, {self.height} high>"

    def digests(self, rows: Iterable[SupportsIndex]) -> list[str]:
        return [self._index[row][1] for row in rows]

    def packed(self, rows: Iterable[SupportsIndex]) -> list[PackedWalk]:
        """Return the walks in those rows of `walks`, still compressed."""
        return [
            PackedWalk(frames, self.height, digest, self._frames[start:end])
            for frames, digest, start, end in (self._index[row] for row in rows)
        ]


def dataset_names() -> list[str]:
    """Return the names of the stored data sets, sorted."""
    return shelf.names()


def dataset_info(name: str) -> Info:
    """Return what is known about a stored data set, without opening its tables."""
    info = shelf.read_info(name)
    if info is None:
        raise _unknown(name)
    return info


def open_dataset(name: str, height: int = BASE_HEIGHT) -> Dataset:
    """Open a stored data set at a height that has been packed."""
    dataset_info(name)  # so that a wrong name leaves no lock file
    with shelf.steady(name):
        info = dataset_info(name)
        if height != BASE_HEIGHT and not height_folder(name, info, height).exists():
            raise GaitbenchError(f"The data set {name} has not been packed {height} high.")
        try:
            return Dataset(name, info, height)
        except (OSError, ValueError, KeyError):
            raise shelf.damaged(name) from None


def remove_dataset(name: str) -> None:
    """Delete a data set from the store, even a damaged one. Its source is not touched."""
    if not shelf.folder(name).exists():
        raise _unknown(name)
    with shelf.changing(name), shelf.draft() as bin_, shelf.steady(name):
        with suppress(shelf.DamagedError):
            dataset_info(name)  # refuses a newer format
        shelf.folder(name).rename(bin_ / name)


def height_folder(name: str, info: Info, height: int) -> Path:
    return shelf.folder(name) / info.edition / str(height)


def _unknown(name: str) -> GaitbenchError:
    known = ", ".join(dataset_names()) or "none yet"
    return GaitbenchError(
        f"There is no data set named {name} (added so far: {known}). "
        "Add it with `gaitbench data add PATH`."
    )
